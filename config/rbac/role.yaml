---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nrr-manager-role
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - ba65f13e.readiness.node.x-k8s.io
  resources:
  - leases
  verbs:
  - list
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessevaluations
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessevaluations/status
  - nodereadinessrules/status
  verbs:
  - update
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinessrules
  verbs:
  - list
  - patch
  - watch
- apiGroups:
  - readiness.node.x-k8s.io
  resources:
  - nodereadinesstasks
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - devicetaintrules
  - resourceslices
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resourceNames:
  - node-readiness-retest
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - csinodes
  verbs:
  - list
  - watch
