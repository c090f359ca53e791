# What an existing installation's role allows on evaluations.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: older-evaluations}
rules:
- {apiGroups: [readiness.node.x-k8s.io], resources: [nodereadinessevaluations], verbs: [get, list, watch, create]}
- {apiGroups: [readiness.node.x-k8s.io], resources: [nodereadinessevaluations/status], verbs: [get, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: older-evaluations}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: older-evaluations}
subjects: [{kind: ServiceAccount, name: nrr-controller-manager, namespace: nrr-system}]
