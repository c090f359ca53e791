# With dynamic resource allocation, a node's GPUs exist once the driver has published
# them in ResourceSlices. Needs Kubernetes 1.34 or later.
#
# The driver's plugin does not tolerate the taint: install it with values.yaml first.
# It needs feature discovery and the GPU driver: ../nvidia-gpu-operator/values.yaml.
# The GPU driver needs DNS: ../coredns/patch.yaml.
#
# With Cluster Autoscaler, apply cluster-autoscaler.yaml in place of this file.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: nvidia-dra
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    # A label that the node registers with.
    matchLabels: {example.com/pool: gpu-dra}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/nvidia-dra, effect: NoSchedule}
  checks:
  - name: gpus
    resourceSlice: {driver: gpu.nvidia.com, minDevices: 1} # Raise it to the pool's GPUs per node.
  deadline: {after: 14m}
