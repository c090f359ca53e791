# A node can be Ready before Cilium's agent is, and its pods then start without a
# network or without their policies. The same happens after a reboot.
#
# The agent tolerates every taint. cilium-operator needs values.yaml. The controller
# needs hostNetwork, or it waits for the network that it gates: see ../README.md.
#
# With Cluster Autoscaler, apply cluster-autoscaler.yaml in place of this file.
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
  holdAfter: 1m # Longer than an upgrade of the agent takes.
  rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
  deadline: {after: 10m}
