apiVersion: 1
providers:
  - name: redotap
    options: {path: /etc/dashboards}
