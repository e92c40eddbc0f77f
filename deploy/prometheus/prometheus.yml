# For docker-compose.yml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - bluffwatch.rules.yml

alerting:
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
