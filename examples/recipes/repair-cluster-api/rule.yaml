# Node Problem Detector reports a fault, and Cluster API drains the node and replaces its machine.
#
# Apply these first:
#   kubectl apply -k config/components/replace
#   ../replace-nodes/machinehealthcheck.yaml   in the management cluster
#
# Let no MachineHealthCheck name the detector's conditions: it would act outside this rule's limits.
# Cluster API does not reboot. To try that first, add the step Reboot, and what ../repair-kured has.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: repair-cluster-api
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: workers}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/repair-cluster-api, effect: NoSchedule}
  conditions:
  # A condition outlives its writer. 16 minutes is three missed heartbeats.
  - {type: KernelDeadlock, requiredStatus: "False", maxHeartbeatAge: 16m}
  - {type: ReadonlyFilesystem, requiredStatus: "False", maxHeartbeatAge: 16m}
  quarantine: {failures: 1} # A restart of the detector releases no node.
  maxHeld: 10% # Otherwise an outage of the detector holds every node, though none has a problem.
  deadline: {after: 15m}
  repair:
    steps: [Replace]
    waitFor: Nothing # Cluster API drains, and honours PodDisruptionBudgets.
