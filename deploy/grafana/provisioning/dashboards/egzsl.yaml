apiVersion: 1
providers:
  - name: egzsl
    type: file
    options:
      path: /etc/grafana/dashboards
