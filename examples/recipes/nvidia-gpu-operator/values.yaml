# For the chart gpu-operator. Feature discovery labels the node, and the other
# DaemonSets select that label, so all of them must start on a held node.
daemonsets:
  tolerations:
  - {operator: Exists, effect: NoSchedule}
node-feature-discovery:
  worker:
    tolerations:
    - {operator: Exists, effect: NoSchedule}
