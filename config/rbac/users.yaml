# Roles for people. None is bound or aggregated: whoever writes rules can taint every node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nrr-nodereadinessrule-admin-role
rules:
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules]
  verbs: ["*"]
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules/status]
  verbs: [get]
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessevaluations, nodereadinesstasks]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nrr-nodereadinessrule-editor-role
rules:
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules]
  verbs: [create, delete, get, list, patch, update, watch]
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules/status]
  verbs: [get]
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessevaluations, nodereadinesstasks]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nrr-nodereadinessrule-viewer-role
rules:
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules]
  verbs: [get, list, watch]
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules/status]
  verbs: [get]
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessevaluations, nodereadinesstasks]
  verbs: [get, list, watch]
