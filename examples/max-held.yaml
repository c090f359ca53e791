# A wrong rule, on purpose: no node reports the misspelt condition. maxHeld keeps
# it from tainting more than one node that is in service.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: typo
spec:
  nodeSelector:
    matchLabels: {pool: workers}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/typo, effect: NoSchedule}
  conditions:
  - {type: example.com/NetwrokReady, requiredStatus: "True"}
  maxHeld: 1
