# GKE admits pods of a system priority class outside kube-system only where a quota names
# that class. This one is there to name it, not to limit anything.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: nrr-critical-pods
  namespace: nrr-system
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
    - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
