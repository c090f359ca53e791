apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nrr-node-tests-role
  namespace: node-tests
rules:
- apiGroups: [""]
  resources: [podtemplates]
  verbs: [list, watch]
# get settles a create that had no answer. patch stops a pod that has timed out, and keeps its logs.
- apiGroups: [""]
  resources: [pods]
  verbs: [create, delete, get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nrr-node-tests-rolebinding
  namespace: node-tests
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nrr-node-tests-role}
subjects:
- {kind: ServiceAccount, name: nrr-controller-manager, namespace: nrr-system}
