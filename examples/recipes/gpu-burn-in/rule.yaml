# A node can advertise its GPUs and fail under load. This rule loads them before the node takes work.
#
# Apply template.yaml and the Role for tests first: see docs/node-tests.md. The GPU operator
# needs ../nvidia-gpu-operator/values.yaml and ../coredns/patch.yaml.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu-burn-in
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: gpu} # A pool without MIG, on which the diagnostic refuses to run.
  enforcementMode: bootstrap-only
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/gpu-burn-in, effect: NoSchedule}
  checks:
  # The test starts only once this passes, so a driver that is still being installed is not taken for a bad GPU.
  # Raise min to the pool's GPUs per node. Shared GPUs may be named nvidia.com/gpu.shared.
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "1"}
  - name: burn-in
    test: {namespace: node-tests, podTemplate: gpu-burn-in, timeout: 10m, maxConcurrent: 20}
  # action: Replace asks for a new node in place of one that fails.
  deadline: {after: 14m}
