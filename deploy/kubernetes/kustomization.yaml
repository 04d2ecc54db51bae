# Set the image and the repository, here or in an overlay. docs/start/install.md says what goes in the secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: planctl
resources: [namespace.yaml, rbac.yaml, deployment.yaml, service.yaml]
# For plans with openshift.install, and for those with autoscale:
# components: [installers, autoscaler]
images:
  - {name: planctl, newName: registry.example.com/planctl, newTag: v0.0.0}
configMapGenerator:
  - name: planctl
    literals:
      - PLANCTL_REPO=https://git.example.com/ops/plans.git
      - PLANCTL_COORDINATE=kubernetes
      - PLANCTL_LISTEN=:9464
      - PLANCTL_LOG_FORMAT=json
      - PLANCTL_WEB_TOKEN_FILE=/etc/planctl/web-token
      - OS_CLIENT_CONFIG_FILE=/etc/planctl/clouds.yaml
      # For commit statuses, with status-token in the secret:
      # - PLANCTL_COMMIT_STATUS=gitlab
      # - PLANCTL_COMMIT_STATUS_TOKEN_FILE=/etc/planctl/status-token
      # - PLANCTL_COMMIT_STATUS_LINK=https://planctl.example.com
