# Keeps pods off a Karpenter pool's nodes while their agents are not Ready. Put your own
# DaemonSets in the checks. They must tolerate the taint, and those of the pool's other rules.
#
# Karpenter counts a stuck new node as capacity, and would keep it for ever. Replace deletes
# its NodeClaim. That needs the permissions of config/components/replace: see docs/autoscalers.md.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: karpenter
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {karpenter.sh/nodepool: default}
  enforcementMode: continuous
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/node-agents, effect: NoSchedule}
  checks:
  - name: network
    daemonSet: {namespace: kube-system, name: network-agent}
  - name: driver
    daemonSet: {namespace: kube-system, name: device-driver}
  holdAfter: 1m # Longer than an upgrade takes. Even a short hold can make Karpenter buy a node.
  maxHeld: 20% # Otherwise a bad rollout of an agent holds the whole pool, and Karpenter buys nodes that fail too.
  deadline: {after: 15m, action: Replace, maxReplacements: 3}
