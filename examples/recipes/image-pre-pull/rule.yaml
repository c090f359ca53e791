# A pod that lands on a new node waits for its image, while a node that has it may come free. This rule keeps
# the node closed until the image is there.
#
# Apply template.yaml and the Role for tests first: see docs/node-tests.md.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: image-pre-pull
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: inference}
  enforcementMode: bootstrap-only
  taint: {key: readiness.k8s.io/image-pre-pull, effect: NoSchedule}
  checks:
  # The pull may take as long as the timeout. maxConcurrent limits the load on the registry.
  - name: pull
    test: {namespace: node-tests, podTemplate: image-pre-pull, timeout: 10m, maxConcurrent: 10, waitFor: Nothing}
  # A node without the image is slow, not broken, so it is released before Cluster Autoscaler's
  # 15 minutes are over.
  deadline: {after: 14m, action: Release}
