# For Cluster API. Apply it to the management cluster, in the namespace of the Cluster.
#
# If a MachineHealthCheck already selects these machines, add the condition below to that one instead.
# Two checks on one machine cancel each other's remediation.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: replacement-requested
spec:
  clusterName: my-cluster
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: workers}
  checks:
    # Off. The default deletes any machine that takes 10 minutes to join, outside the rule's maxReplacements.
    nodeStartupTimeoutSeconds: 0
    unhealthyNodeConditions:
    # The rule has already waited, so there is no need to wait long.
    - {type: readiness.k8s.io/ReplacementRequested, status: "True", timeoutSeconds: 10}
