# The rights that an existing installation grants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nrr-manager-role}
rules:
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, update]}
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules, nodereadinessrules/status, nodereadinessrules/finalizers]
  verbs: [get, list, watch, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nrr-leader-election-role, namespace: nrr-system}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
