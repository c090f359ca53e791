# The GPU driver takes minutes to install, on a new node and after a reboot. Pods that
# land meanwhile fail, or fill the node that was bought for others.
#
# The operator's pods do not tolerate the taint: install it with values.yaml first.
# The rule is not Ready until the operator has created the validator's DaemonSet.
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
  # No ifEligible: the validator selects nodes by a label that arrives late as well.
  - name: validator
    daemonSet: {namespace: gpu-operator, name: nvidia-operator-validator}
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "1"} # Raise it to the pool's GPUs per node.
  maxHeld: 20%
  deadline: {after: 30m}
