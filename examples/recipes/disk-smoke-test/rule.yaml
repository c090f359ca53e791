# A disk that is slow, or gives back other bytes than it took, shows only once pods write to it.
#
# Apply template.yaml and the Role for tests first: see docs/node-tests.md.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: disk-smoke-test
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: storage}
  enforcementMode: bootstrap-only
  taint: {key: readiness.k8s.io/disk-smoke-test, effect: NoSchedule}
  checks:
  # The timeout is the test of speed: 256 MiB, written and read back, in 2 minutes.
  - name: disk
    test: {namespace: node-tests, podTemplate: disk-smoke-test, timeout: 2m}
  deadline: {after: 10m}
