# For the chart cilium. The agent waits for the operator, so when every node is new,
# the operator must start on a held node.
#
# This list replaces the chart's own. Add a line for each other rule that selects these nodes.
operator:
  tolerations:
  - {key: readiness.k8s.io/cilium, operator: Exists}
  - {key: startup-taint.cluster-autoscaler.kubernetes.io/cilium, operator: Exists}
  - {key: status-taint.cluster-autoscaler.kubernetes.io/cilium, operator: Exists}
  - {key: node.cilium.io/agent-not-ready, operator: Exists}
  - {key: node.kubernetes.io/not-ready, operator: Exists}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
