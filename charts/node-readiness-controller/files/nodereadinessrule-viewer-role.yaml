# Generated from config/ by `make generate`. Do not edit.
rules:
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessrules
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessrules/status
  verbs:
  - get
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessevaluations
  - nodereadinesstasks
  verbs:
  - get
  - list
  - watch
