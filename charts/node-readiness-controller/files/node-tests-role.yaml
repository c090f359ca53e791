# Generated from config/ by `make generate`. Do not edit.
rules:
- apiGroups:
  - ""
  resources:
  - podtemplates
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
  - patch
