# For docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # Pages carry the name as a label, and the rules make their links from the two addresses.
  # Prometheus 3 fills in the variables. With Prometheus 2, write the values here.
  external_labels:
    deployment: ${BLUFFWATCH_DEPLOYMENT}
    dashboard_url: ${BLUFFWATCH_DASHBOARD_URL}
    runbook_url: ${BLUFFWATCH_RUNBOOK_URL}

rule_files:
  - bluffwatch.rules.yml

alerting:
  alert_relabel_configs:
    - {action: labeldrop, regex: dashboard_url|runbook_url}
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: bluffwatch
    # The server wants a token. The others ignore it.
    authorization:
      credentials_file: /run/scrape/token
    # A service's name resolves to each of its replicas.
    dns_sd_configs:
      - {names: [worker], type: A, port: 9400, refresh_interval: 10s}
    static_configs:
      - targets: ["server:8400", "notifier:9400"]
