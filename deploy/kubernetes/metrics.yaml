# For Prometheus to find each pod, ready or not. An SRV record has the pod's own port.
apiVersion: v1
kind: Service
metadata:
  name: bluffwatch-metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: bluffwatch}
  ports:
    - {name: metrics, port: 9400, targetPort: http}
