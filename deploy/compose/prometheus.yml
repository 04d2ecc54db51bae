global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: planctl
    static_configs:
      - targets: ["planctl:9464"]
