apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nrr-reporter-role
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
# This grants nothing. It puts every service account with this role under policy.yaml.
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodeconditions]
  verbs: [confine]
