# For the chart cilium. The agent waits for the operator, so where every node is new
# the operator must start on a held one. Add the taint of each of your other rules.
# Helm replaces the whole list: add those that your version of the chart has, too.
operator:
  tolerations:
  - {key: readiness.k8s.io/cilium, operator: Exists}
  - {key: node.kubernetes.io/not-ready, operator: Exists}
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
