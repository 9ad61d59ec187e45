global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # One job for the replicas of each frames topic. The rules expect its name to begin with "egzsl".
  - job_name: egzsl
    static_configs:
      - targets: ["daemon:9480"]
