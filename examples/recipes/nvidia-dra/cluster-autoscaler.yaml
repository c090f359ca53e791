# rule.yaml as the two rules that Cluster Autoscaler needs. It takes no flags for them.
# Edit only the first rule: the second refers to its values. See docs/autoscalers.md.
apiVersion: v1
kind: List
items:
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: nvidia-dra-status
  spec:
    dryRun: &dryRun true # Set it to false once status.dryRunResults shows what you expect.
    nodeSelector: &nodes
      # A label that the node registers with.
      matchLabels: {example.com/pool: gpu-dra}
    enforcementMode: continuous
    taint: {key: status-taint.cluster-autoscaler.kubernetes.io/nvidia-dra, effect: NoSchedule}
    checks: &checks
    - name: gpus
      resourceSlice: {driver: gpu.nvidia.com, minDevices: 1} # Raise it to the pool's GPUs per node.
    deadline: {after: 14m}
# Have nodes register with this rule's taint. It tells the autoscaler that a new node is still starting.
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: nvidia-dra-startup
  spec:
    dryRun: *dryRun
    nodeSelector: *nodes
    enforcementMode: bootstrap-only
    taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/nvidia-dra, effect: NoSchedule}
    checks: *checks
