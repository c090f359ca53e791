# A wrong rule, on purpose: no node reports the misspelt condition. The default limit
# lets it taint 10% of the nodes in service, or 5 if that is more.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: typo
spec:
  nodeSelector:
    matchLabels: {pool: batch}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/typo, effect: NoSchedule}
  conditions:
  - {type: example.com/NetwrokReady, requiredStatus: "True"}
