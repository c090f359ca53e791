# GPUs go bad for years after a node has joined. This rule runs a burn-in when a node joins or reboots, once a day
# while its GPUs are idle, and after a driver upgrade.
#
# It is for a pool of fixed size: see template.yaml. With an autoscaler, use ../gpu-burn-in.
#
# Apply template.yaml and the component for tests first: see docs/node-tests.md. The GPU operator
# needs ../nvidia-gpu-operator/values.yaml and ../coredns/patch.yaml.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu-pool
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: gpu} # A pool without MIG, on which the diagnostic refuses to run.
  enforcementMode: continuous
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/gpu-pool, effect: NoSchedule}
  checks:
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "8"} # The pool's GPUs per node, here and in template.yaml.
  - name: burn-in
    test:
      namespace: node-tests
      podTemplate: gpu-pool
      timeout: 10m
      maxConcurrent: 20
      waitFor: FreeDevices
      retest:
        # This holds no node, and makes way for any job. It goes by when a node is idle, and not by the time of day.
        every: 24h
        # These two hold the node until its jobs have ended and it has passed. GPU feature discovery sets the label.
        onLabelChange: [nvidia.com/cuda.driver-version.full]
        onRecovery: true # After its GPUs were missing.
  deadline: {after: 30m}
