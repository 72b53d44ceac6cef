global:
  scrape_interval: 15s
  external_labels:
    # Where a browser finds the console. The links in alerts start with it.
    console_url: http://localhost:8000

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules and the dashboards expect this job name.
  - job_name: linklens
    authorization:
      credentials_file: /secrets/prometheus/token
    # The name has one address for each replica. The final dot keeps the token from hosts in a search domain.
    dns_sd_configs:
      - names: [linklens.]
        type: A
        port: 8000
        refresh_interval: 15s
