# Kafka and Redis are your own. docs/operations.md lists the three Secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [settings.yaml, worker.yaml, server.yaml, notifier.yaml, metrics.yaml]
images:
  # Build it from deploy/Dockerfile, push it, and add its newName.
  - {name: bluffwatch, newTag: 0.2.0}
