# Node Problem Detector reports a fault, and medik8s reboots the node. The node returns once it has
# passed a test. If it fails that, or has another fault within a day, it is replaced.
#
# Apply these first:
#   kubectl apply -k config/components/replace
#   kubectl apply -k config/components/node-tests
#   ../disk-smoke-test/template.yaml        the test
#   nodehealthcheck.yaml                    for Reboot
#   ../replace-nodes/nodehealthcheck.yaml   for Replace. If nothing can replace your machines, leave that step out.
#
# Let no other NodeHealthCheck name the detector's conditions: it would act outside this rule's limits.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: repair-medik8s
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: workers}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/repair-medik8s, effect: NoSchedule}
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
    steps: [Reboot, Replace]
    # Self Node Remediation does not drain, so a step waits until the node's work has ended, or you have moved it.
    # With Nothing it does not wait, and the reboot ends the pods past any PodDisruptionBudget.
    waitFor: EmptyNode
