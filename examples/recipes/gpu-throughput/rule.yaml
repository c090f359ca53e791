# One slow GPU sets the pace of a whole training job, and passes every test that only looks at the exit code.
# This rule measures each new node, and compares it with the others of its instance type.
#
# Apply template.yaml and the component for tests first: see docs/node-tests.md. The GPU operator
# needs ../nvidia-gpu-operator/values.yaml and ../coredns/patch.yaml.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu-throughput
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: gpu}
  enforcementMode: bootstrap-only
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/gpu-throughput, effect: NoSchedule}
  checks:
  # The test starts only once this passes. Raise min to the pool's GPUs per node.
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "1"}
  - name: throughput
    test:
      namespace: node-tests
      podTemplate: gpu-throughput
      timeout: 5m
      maxConcurrent: 20
      measurements:
      # Peers cannot show that a whole pool is slow, so raise min to about 80% of what good nodes get.
      - {name: tflops, min: "20", maxBelowPeers: 10%}
  deadline: {after: 14m}
