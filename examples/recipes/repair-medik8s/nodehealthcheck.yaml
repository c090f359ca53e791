# Has medik8s' Node Health Check operator act on a request for a reboot.
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata:
  name: reboot-requested
spec:
  selector:
    matchLabels: {example.com/pool: workers}
  # The rule's repair.maxConcurrent is the limit. 51% would never act in a pool of one or two nodes.
  minHealthy: 0
  unhealthyConditions:
  # The rule has already waited. Set no healthyDelay: the node's test starts only once the remediation has ended.
  - {type: readiness.k8s.io/RebootRequested, status: "True", duration: 10s}
  # Self Node Remediation creates this template in its own namespace.
  remediationTemplate:
    apiVersion: self-node-remediation.medik8s.io/v1alpha1
    kind: SelfNodeRemediationTemplate
    namespace: my-namespace
    name: self-node-remediation-automatic-strategy-template
