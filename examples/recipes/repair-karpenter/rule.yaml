# ../karpenter/rule.yaml, which this replaces, for nodes in service too. If a node's agents stay down,
# kured reboots it. If that does not cure it, its NodeClaim is deleted, and Karpenter drains and ends it.
#
# Apply these first:
#   kubectl apply -k config/components/replace
#   ../repair-kured/agent.yaml and values.yaml   for Reboot. Without kured, leave that step out.
# Then end the dry run, and add the taint to the NodePool, as in ../karpenter/nodepool.yaml.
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
  deadline: {after: 15m}
  repair:
    steps: [Reboot, Replace]
    after: 15m # A new node that never passes is repaired too, so this is twice the usual start-up time.
    waitFor: Nothing # kured and Karpenter drain, and honour PodDisruptionBudgets.
