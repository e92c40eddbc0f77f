apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bluffwatch-notifier
spec:
  # A second one would send everything twice.
  replicas: 1
  serviceName: bluffwatch-metrics
  selector:
    matchLabels: {app.kubernetes.io/name: bluffwatch, app.kubernetes.io/component: notifier}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bluffwatch
        app.kubernetes.io/component: notifier
    spec:
      automountServiceAccountToken: false
      # They would arrive as BLUFFWATCH_* variables, which are settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: notifier
          image: bluffwatch
          args: [notify, --metrics-host, 0.0.0.0, --metrics-port, "9400"]
          envFrom:
            - configMapRef: {name: bluffwatch}
          env:
            - {name: BLUFFWATCH_KAFKA_USERNAME, value: notifier}
            - {name: BLUFFWATCH_WEBHOOKS, value: /run/secrets/bluffwatch/webhooks.toml}
          ports:
            - {name: http, containerPort: 9400}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/bluffwatch, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: state, mountPath: /var/lib/bluffwatch}
      volumes:
        - name: secrets
          secret: {secretName: bluffwatch-notifier, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
