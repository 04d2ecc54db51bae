# Answers the clusters' autoscalers on port 9465. The daemon then needs PLANCTL_AGE_KEY.
# Give planctl render autoscaler the address of the Service planctl-autoscaler, as --address HOST:9465.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [service.yaml]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: planctl
      spec:
        template:
          spec:
            containers:
              - name: planctl
                env:
                  - {name: PLANCTL_AUTOSCALER_LISTEN, value: ":9465"}
                ports:
                  - {name: autoscaler, containerPort: 9465}
