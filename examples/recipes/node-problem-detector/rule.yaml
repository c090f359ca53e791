# Node Problem Detector reports problems, and does nothing about them. This rule keeps
# new pods off a node that has one. Healthy is False. The detector writes that when it
# starts, so on a new node the rule shows only that the detector runs. It does so after
# a restart on a sick node too, so the quarantine keeps the first failure. Once the node
# is fixed, run: kubectl readiness recheck NODE
#
# The detector tolerates every taint.
#
# With Cluster Autoscaler, apply cluster-autoscaler.yaml in place of this file.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: node-problem-detector
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/node-problem-detector, effect: NoSchedule}
  conditions:
  # A condition outlives its writer. 16 minutes is three missed heartbeats.
  - {type: KernelDeadlock, requiredStatus: "False", maxHeartbeatAge: 16m}
  - {type: ReadonlyFilesystem, requiredStatus: "False", maxHeartbeatAge: 16m}
  quarantine: {failures: 1}
  maxHeld: 10% # Otherwise an outage of the detector holds every node, though none has a problem.
  deadline: {after: 15m}
