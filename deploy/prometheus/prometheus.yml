global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: redotap
    static_configs:
      - targets: ["redotap:9464"]
