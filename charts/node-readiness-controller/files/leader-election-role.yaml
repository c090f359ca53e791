# Generated from config/ by `make generate`. Do not edit.
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - ba65f13e.readiness.node.x-k8s.io
  resources:
  - leases
  verbs:
  - get
  - update
