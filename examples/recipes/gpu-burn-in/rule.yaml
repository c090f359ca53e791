# A node can advertise its GPUs and fail under load. This rule loads them before the node takes work.
#
# Apply template.yaml and the Role for tests first: see docs/node-tests.md. The GPU operator
# needs ../nvidia-gpu-operator/values.yaml.
#
# Cluster Autoscaler waits only 15 minutes for a new node, which is too short for this test.
# There, use `--run 1` in the template, `timeout: 3m` and `after: 14m`.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu-burn-in
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: gpu}
  enforcementMode: bootstrap-only
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/gpu-burn-in, effect: NoSchedule}
  checks:
  # The test starts only once this passes, so a driver that is still being installed is not taken for a bad GPU.
  # Raise min to the pool's GPUs per node. Shared GPUs may be named nvidia.com/gpu.shared, and MIG devices
  # nvidia.com/mig-1g.10gb or the like: use the name that your nodes have.
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "1"}
  - name: burn-in
    test: {namespace: node-tests, podTemplate: gpu-burn-in, timeout: 20m, retries: 1, maxConcurrent: 20}
  maxHeld: 20% # A recheck of the whole pool tests this many nodes at a time.
  # Once the test has proved itself, action: Replace asks for a new node in place of one that fails.
  deadline: {after: 1h}
