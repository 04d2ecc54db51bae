# Goes in /etc/grafana/provisioning/datasources. Leave it out if Grafana has a Prometheus already.
apiVersion: 1
datasources:
  - name: Prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 30s # at least the scrape interval
