# Keeps pods off a new worker until its network agent has reported in. After
# that, the rule leaves the node alone.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: network
spec:
  nodeSelector:
    matchLabels: {pool: workers}
  enforcementMode: bootstrap-only
  taint: {key: readiness.k8s.io/network, effect: NoSchedule}
  conditions:
  - {type: example.com/NetworkReady, requiredStatus: "True"}
