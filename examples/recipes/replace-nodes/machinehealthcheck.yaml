# For Cluster API. Apply it to the management cluster, in the namespace of the Cluster.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineHealthCheck
metadata:
  name: replacement-requested
spec:
  clusterName: my-cluster
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: workers}
  checks:
    unhealthyNodeConditions:
    # The rule's deadline has already passed, so there is no need to wait long.
    - {type: readiness.k8s.io/ReplacementRequested, status: "True", timeoutSeconds: 10}
