# A node can be Ready before Cilium's agent is, and its pods then start without a
# network or without their policies. That recurs at a reboot, so the rule is continuous,
# and holds a rebooted node at once.
#
# The agent tolerates every taint. cilium-operator needs values.yaml. The controller
# needs hostNetwork, or it waits for the network that it gates: see ../README.md.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: cilium
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/cilium, effect: NoSchedule}
  checks:
  - name: agent
    daemonSet: {namespace: kube-system, name: cilium}
  holdAfter: 1m # Rides out an upgrade of the agent.
  rearmOnReboot: true # Without it, holdAfter would leave a rebooted node open for a minute.
  maxHeld: 20%
  deadline: {after: 10m}
