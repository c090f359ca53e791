# For medik8s' Node Health Check operator.
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata:
  name: replacement-requested
spec:
  selector:
    matchLabels: {example.com/pool: workers}
  # The rule's maxReplacements is the limit. 51% would never act in a pool of one or two nodes, and the
  # operator refuses maxUnhealthy with a template that deletes machines.
  minHealthy: 0
  unhealthyConditions:
  # The rule has already waited, so there is no need to wait long.
  - {type: readiness.k8s.io/ReplacementRequested, status: "True", duration: 10s}
  # Name a template of yours that replaces the machine. One that only reboots it gives you no new node.
  remediationTemplate:
    apiVersion: machine-deletion-remediation.medik8s.io/v1alpha1
    kind: MachineDeletionRemediationTemplate
    namespace: my-namespace
    name: my-template
