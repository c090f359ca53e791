# A node can advertise its GPUs and fail under load. This rule loads them before the node takes work.
#
# Apply template.yaml and the Role for tests first: see docs/node-tests.md.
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
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "1"} # Raise it to the pool's GPUs per node.
  - name: burn-in
    test: {namespace: node-tests, podTemplate: gpu-burn-in, timeout: 20m, retries: 1, maxConcurrent: 20}
  maxHeld: 20% # It paces a recheck of the whole pool.
  # Once the test has proved itself, action: Replace asks for a new node in place of one that fails.
  deadline: {after: 1h}
