# A node with a bad cable is Ready, and slows every job that it is part of. This rule has each new node exchange
# data with another. It fails a node only once that node's partners have passed with others.
#
# Apply template.yaml and the component for tests first: see docs/node-tests.md.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: network-throughput
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: batch}
  enforcementMode: bootstrap-only
  taint: {key: readiness.k8s.io/network-throughput, effect: NoSchedule}
  checks:
  - name: link
    test:
      namespace: node-tests
      podTemplate: network-throughput
      timeout: 2m
      maxConcurrent: 10 # More runs at once may measure the switch, and not the node.
      pair:
        sameLabels: [topology.kubernetes.io/zone]
        ifAlone: Skip # A node that finds no partner within the timeout, such as a pool's first, is released untested.
      measurements:
      # Megabits a second, in each direction. Raise min to about half of what good nodes get.
      - {name: mbps, min: "500"}
  deadline: {after: 14m}
