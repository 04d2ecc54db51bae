# The replicas divide the sites through Leases, and need nothing else of this cluster.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: planctl
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: planctl
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: planctl
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: planctl}
subjects:
  - {kind: ServiceAccount, name: planctl}
