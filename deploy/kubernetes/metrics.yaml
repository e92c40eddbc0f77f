# For Prometheus to find each worker and the notifier, ready or not.
apiVersion: v1
kind: Service
metadata:
  name: bluffwatch-metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: bluffwatch, bluffwatch/metrics: open}
  ports:
    - {name: metrics, port: 9400, targetPort: metrics}
