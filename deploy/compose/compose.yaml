# planctl with Prometheus and Grafana, all published on loopback only.
#   PLANCTL_REPO=URL CONFIG_DIR=/etc/planctl GRAFANA_PASSWORD=... docker compose up
name: planctl

services:
  planctl:
    build: {context: ../.., dockerfile: deploy/Containerfile}
    environment:
      PLANCTL_REPO: ${PLANCTL_REPO:?the URL of the plans}
      PLANCTL_LISTEN: ":9464"
      OS_CLIENT_CONFIG_FILE: /etc/planctl/clouds.yaml
    env_file:
      - path: ${CONFIG_DIR:?a folder with clouds.yaml}/planctl.env
        required: false
    volumes:
      - ${CONFIG_DIR:?a folder with clouds.yaml}:/etc/planctl:ro
    ports: ["127.0.0.1:9464:9464"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 45s
    restart: unless-stopped

  prometheus:
    image: docker.io/prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: docker.io/grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?a password for the user admin}
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/var/lib/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  prometheus:
  grafana:
