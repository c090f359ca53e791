# The manager's account, and the bindings of the roles in role.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nrr-controller-manager
  namespace: nrr-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nrr-manager-rolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nrr-manager-role}
subjects:
- {kind: ServiceAccount, name: nrr-controller-manager, namespace: nrr-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nrr-leader-election-role
  namespace: nrr-system
rules:
# RBAC cannot narrow create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [ba65f13e.readiness.node.x-k8s.io]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nrr-leader-election-rolebinding
  namespace: nrr-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nrr-leader-election-role}
subjects:
- {kind: ServiceAccount, name: nrr-controller-manager, namespace: nrr-system}
