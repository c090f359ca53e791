# The GPU driver takes minutes to install, on a new node and after a reboot. Pods that
# land meanwhile fail, or fill the node that was bought for others.
#
# The operator's pods do not tolerate the taint: install it with values.yaml first.
# The driver's pod downloads packages, so CoreDNS needs ../coredns/patch.yaml.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: nvidia-gpu-operator
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    # A label that the node registers with. nvidia.com/gpu.present arrives too late.
    matchLabels: {example.com/pool: gpu}
  enforcementMode: bootstrap-only
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/nvidia-gpu-operator, effect: NoSchedule}
  checks:
  # This names the pods, because their DaemonSet does not exist until a GPU node does.
  - name: validator
    pods:
      namespace: gpu-operator
      selector:
        matchLabels: {app: nvidia-operator-validator}
  # Any whole GPU, shared GPU or MIG device passes. To require all GPUs of a node, use your
  # resource name and count instead: allocatable: {resource: nvidia.com/gpu, min: "8"}
  - name: gpus
    expression: >-
      node.status.allocatable.exists(name,
      (name.startsWith("nvidia.com/gpu") || name.startsWith("nvidia.com/mig-"))
      && node.status.allocatable[name] != "0")
    messageExpression: '"the node has no allocatable GPU, shared GPU or MIG device"'
  deadline: {after: 14m} # Reports a stuck node before Cluster Autoscaler gives up on it.
