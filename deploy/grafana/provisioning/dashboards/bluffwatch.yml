apiVersion: 1
providers:
  - name: bluffwatch
    type: file
    options: {path: /etc/grafana/dashboards}
