# Node Problem Detector reports a fault, and kured drains and reboots the node. The node returns once it
# has passed a test. If it fails that, or has another fault within a day, it stays held, with an alert.
#
# Apply these first:
#   kubectl apply -k config/components/replace
#   kubectl apply -k config/components/node-tests
#   ../disk-smoke-test/template.yaml   the test
#   agent.yaml                         passes the request on to kured
#   values.yaml                        for kured's Helm chart
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: repair-kured
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: workers}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/repair-kured, effect: NoSchedule}
  conditions:
  # A condition outlives its writer. 16 minutes is three missed heartbeats.
  - {type: KernelDeadlock, requiredStatus: "False", maxHeartbeatAge: 16m}
  - {type: ReadonlyFilesystem, requiredStatus: "False", maxHeartbeatAge: 16m}
  checks:
  # After a reboot the detector reports a healthy node, cured or not.
  - name: disk
    test: {namespace: node-tests, podTemplate: disk-smoke-test, timeout: 2m}
  quarantine: {failures: 1} # A restart of the detector releases no node.
  maxHeld: 10% # Otherwise an outage of the detector holds every node, though none has a problem.
  deadline: {after: 15m}
  repair:
    steps: [Reboot]
    waitFor: Nothing # kured drains.
    timeout: 1h # It must cover kured's period, its wait for other nodes and for its time window, and the drain.
