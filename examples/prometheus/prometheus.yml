# Scrapes a -dev agent: prometheus --config.file=examples/prometheus/prometheus.yml
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: muster # The rules look for this name.
    metrics_path: /v1/metrics
    params:
      format: [prometheus]
    scrape_interval: 15s
    # With ACLs, a token that has read-job in the namespaces to be watched:
    # authorization:
    #   credentials_file: /etc/prometheus/muster-token
    static_configs:
      - targets: ["127.0.0.1:4646"] # Every server and every node.
