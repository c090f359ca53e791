# A node's GPUs can be fast, and its link to the other nodes slow. This rule runs an all-reduce over all GPUs of
# each new node and a partner. It fails a node only once that node's partners have passed with others.
#
# Apply template.yaml and the component for tests first: see docs/node-tests.md. The GPU operator
# needs ../nvidia-gpu-operator/values.yaml and ../coredns/patch.yaml.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: nccl-all-reduce
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: gpu} # A pool without MIG or shared GPUs.
  enforcementMode: bootstrap-only
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/nccl-all-reduce, effect: NoSchedule}
  checks:
  # The test starts only once this passes. Raise min to the pool's GPUs per node.
  - name: gpus
    allocatable: {resource: nvidia.com/gpu, min: "1"}
  - name: all-reduce
    test:
      namespace: node-tests
      podTemplate: nccl-all-reduce
      timeout: 5m
      maxConcurrent: 10
      waitFor: FreeDevices
      pair:
        # Add the label that tells one fabric from another, if a zone has several.
        sameLabels: [topology.kubernetes.io/zone, node.kubernetes.io/instance-type]
        ifAlone: Skip # A node that finds no partner within the timeout, such as a pool's first, is released untested.
      measurements:
      # Bus bandwidth in gigabytes a second. Raise min to about 80% of what good pairs get.
      - {name: busbw, min: "1"}
  deadline: {after: 14m}
