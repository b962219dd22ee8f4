# Adds Prometheus and Grafana: docker compose -f compose.yaml -f monitoring.yaml up
services:
  prometheus:
    image: prom/prometheus:v3.5.0
    configs:
      - { source: prometheus, target: /etc/prometheus/prometheus.yml }
      - { source: alerts, target: /etc/prometheus/alerts.yaml }
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/director.json
    configs:
      - { source: datasource, target: /etc/grafana/provisioning/datasources/prometheus.yaml }
      - { source: dashboard, target: /etc/grafana/director.json }
    ports: ["127.0.0.1:3000:3000"]

configs:
  alerts: { file: ../monitoring/alerts.yaml }
  dashboard: { file: ../monitoring/dashboard.json }
  prometheus:
    content: |
      global: { scrape_interval: 15s }
      rule_files: [alerts.yaml]
      scrape_configs:
        - job_name: director
          static_configs: [{ targets: ["director:9750"] }]
  datasource:
    content: |
      apiVersion: 1
      datasources:
        - { name: Prometheus, type: prometheus, access: proxy, url: "http://prometheus:9090", isDefault: true }
