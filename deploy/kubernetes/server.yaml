apiVersion: apps/v1
kind: Deployment
metadata:
  name: bluffwatch-server
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: bluffwatch, app.kubernetes.io/component: server}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bluffwatch
        app.kubernetes.io/component: server
    spec:
      automountServiceAccountToken: false
      # They would arrive as BLUFFWATCH_* variables, which are settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bluffwatch, app.kubernetes.io/component: server}
      containers:
        - name: server
          image: bluffwatch
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - configMapRef: {name: bluffwatch}
          env:
            - {name: BLUFFWATCH_KAFKA_USERNAME, value: server}
            - {name: BLUFFWATCH_REDIS_USERNAME, value: reader}
            - {name: BLUFFWATCH_REDIS_PASSWORD_FILE, value: /run/secrets/bluffwatch/redis-password}
            - {name: BLUFFWATCH_TOKENS, value: /run/secrets/bluffwatch/tokens.json}
          ports:
            - {name: http, containerPort: 8400}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz, which fails on every replica while Redis is rebuilt. Reads answer 503 then,
          # but events must still get through.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/bluffwatch, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: bluffwatch-server, defaultMode: 0440}
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: bluffwatch-server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: bluffwatch, app.kubernetes.io/component: server}
---
apiVersion: v1
kind: Service
metadata:
  name: bluffwatch
spec:
  selector: {app.kubernetes.io/name: bluffwatch, app.kubernetes.io/component: server}
  ports:
    - {name: http, port: 8400, targetPort: http}
