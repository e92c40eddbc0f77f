# A whole cluster on one machine, with every port on loopback.
#
#   docker compose up --build --wait                  add `--scale demo=1` for a simulated fleet
#   docker compose exec server cat operator.token     the token for http://localhost:8400
#   docker compose down --volumes                     removes everything, the demo included
#
# Grafana is on port 3000, Prometheus on 9090, Alertmanager on 9093 and Kafka on 9092.
name: bluffwatch

x-bluffwatch: &bluffwatch
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: &settings
    BLUFFWATCH_KAFKA: kafka:19092
    BLUFFWATCH_REDIS: redis://redis:6379/0
    BLUFFWATCH_TOKENS: /var/lib/bluffwatch/tokens.json
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-check: &check
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

x-ready: &ready
  <<: *check
  test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/readyz')"]

services:
  kafka:
    image: apache/kafka:4.0.2
    environment:
      CLUSTER_ID: Ymx1ZmZ3YXRjaC1sb2NhbA
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:19093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    healthcheck:
      <<: *check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      timeout: 30s

  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    restart: unless-stopped
    healthcheck:
      <<: *check
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  worker:
    <<: *bluffwatch
    command: [worker, --metrics-host, 0.0.0.0, --metrics-port, "9400"]
    deploy: {replicas: 2}
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck: *ready

  tokens:
    <<: *bluffwatch
    entrypoint: [sh, /first-tokens.sh, /run/scrape]
    restart: "no"
    volumes:
      - ./deploy/compose/first-tokens.sh:/first-tokens.sh:ro
      - server:/var/lib/bluffwatch
      - scrape:/run/scrape

  server:
    <<: *bluffwatch
    command: [serve, --host, 0.0.0.0]
    ports: ["127.0.0.1:8400:8400"]
    volumes: ["server:/var/lib/bluffwatch"]
    depends_on:
      tokens: {condition: service_completed_successfully}
      worker: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8400/readyz')"]

  notifier:
    <<: *bluffwatch
    command: [notify, --metrics-host, 0.0.0.0, --metrics-port, "9400"]
    environment:
      <<: *settings
      BLUFFWATCH_WEBHOOKS: /etc/bluffwatch/webhooks.toml
      # With no value, each comes from the shell or from .env.
      BLUFFWATCH_WEBHOOK:
      BLUFFWATCH_WEBHOOK_SECRET:
      BLUFFWATCH_SLACK:
      BLUFFWATCH_PAGERDUTY:
      BLUFFWATCH_DEPLOYMENT:
      BLUFFWATCH_DASHBOARD_URL: ${BLUFFWATCH_DASHBOARD_URL:-http://localhost:8400}
      BLUFFWATCH_RUNBOOK_URL:
    volumes:
      - ./deploy/compose/webhooks.toml:/etc/bluffwatch/webhooks.toml:ro
      - notifier:/var/lib/bluffwatch
    depends_on:
      worker: {condition: service_healthy}
    healthcheck: *ready

  prometheus:
    image: prom/prometheus:v3.5.0
    environment:
      BLUFFWATCH_DEPLOYMENT: ${BLUFFWATCH_DEPLOYMENT:-bluffwatch}
      BLUFFWATCH_DASHBOARD_URL: ${BLUFFWATCH_DASHBOARD_URL:-http://localhost:8400}
      BLUFFWATCH_RUNBOOK_URL: ${BLUFFWATCH_RUNBOOK_URL:-docs/runbook.md}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - scrape:/run/scrape:ro
      - prometheus:/prometheus
    restart: unless-stopped
    depends_on:
      tokens: {condition: service_completed_successfully}
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    restart: unless-stopped
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:12.4.12
    environment:
      # Viewing needs no login, and nobody can log in with the stock password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/bluffwatch.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    restart: unless-stopped
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  demo:
    <<: *bluffwatch
    # Not a profile, which `down` would leave running unless it was named again.
    deploy: {replicas: 0}
    command: [demo, --forever, --prefix, bluffwatch, --no-worker]
    restart: "no"
    depends_on:
      worker: {condition: service_healthy}

volumes:
  kafka:
  redis:
  server:
  scrape:
  notifier:
  prometheus:
  alertmanager:
