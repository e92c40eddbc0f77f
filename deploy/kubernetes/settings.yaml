apiVersion: v1
kind: ConfigMap
metadata:
  name: bluffwatch
data:
  BLUFFWATCH_KAFKA: kafka:9093
  BLUFFWATCH_KAFKA_SECURITY_PROTOCOL: SASL_SSL
  BLUFFWATCH_KAFKA_SASL_MECHANISM: SCRAM-SHA-512
  BLUFFWATCH_REDIS: rediss://redis:6379/0
  # Each role mounts a Secret of its own here.
  BLUFFWATCH_KAFKA_PASSWORD_FILE: /run/secrets/bluffwatch/kafka-password
  BLUFFWATCH_KAFKA_CA_FILE: /run/secrets/bluffwatch/ca.pem
  BLUFFWATCH_REDIS_CA_FILE: /run/secrets/bluffwatch/ca.pem
