apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nrr-replace-role
rules:
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
- apiGroups: [karpenter.sh]
  resources: [nodeclaims]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nrr-replace-rolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nrr-replace-role}
subjects:
- {kind: ServiceAccount, name: nrr-controller-manager, namespace: nrr-system}
