# rule.yaml as the two rules that Cluster Autoscaler needs. It takes no flags for them.
# Edit only the first rule: the second refers to its values. See docs/autoscalers.md.
apiVersion: v1
kind: List
items:
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: node-problem-detector-status
  spec:
    dryRun: &dryRun true # Set it to false once status.dryRunResults shows what you expect.
    nodeSelector: &nodes
      matchLabels: {kubernetes.io/os: linux}
    enforcementMode: continuous
    taint: {key: status-taint.cluster-autoscaler.kubernetes.io/node-problem-detector, effect: NoSchedule}
    conditions: &conditions
    # A condition outlives its writer. 16 minutes is three missed heartbeats.
    - {type: KernelDeadlock, requiredStatus: "False", maxHeartbeatAge: 16m}
    - {type: ReadonlyFilesystem, requiredStatus: "False", maxHeartbeatAge: 16m}
    quarantine: {failures: 1}
    maxHeld: 10% # Otherwise an outage of the detector holds every node, though none has a problem.
    deadline: {after: 15m}
# Have nodes register with this rule's taint. It tells the autoscaler that a new node is still starting.
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: node-problem-detector-startup
  spec:
    dryRun: *dryRun
    nodeSelector: *nodes
    enforcementMode: bootstrap-only
    taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/node-problem-detector, effect: NoSchedule}
    conditions: *conditions
