# Goes in /etc/grafana/provisioning/dashboards.
apiVersion: 1
providers:
  - name: planctl
    type: file
    options:
      path: /var/lib/grafana/dashboards
