apiVersion: 1
providers:
  - name: linklens
    type: file
    folder: linklens
    options:
      path: /etc/grafana/dashboards
