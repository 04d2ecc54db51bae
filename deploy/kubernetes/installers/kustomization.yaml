# Mounts OpenShift's installers from the claim planctl-installers, which you make and fill: see docs/how-to/daemon.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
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
                  - {name: PLANCTL_INSTALLERS, value: /opt/planctl/installers}
                volumeMounts:
                  - {name: installers, mountPath: /opt/planctl/installers, readOnly: true}
            volumes:
              - name: installers
                persistentVolumeClaim: {claimName: planctl-installers, readOnly: true}
