# For the chart gpu-operator. Feature discovery labels a GPU node, and only then does the
# operator create its DaemonSets. So when every node is new, all of them must start on a held node.
#
# These lists replace the chart's own. Add a line for each other rule that selects these nodes.
operator:
  tolerations: &deployments
  - {key: readiness.k8s.io/nvidia-gpu-operator, operator: Exists}
  - {key: readiness.k8s.io/nvidia-dra, operator: Exists}
  - {key: startup-taint.cluster-autoscaler.kubernetes.io/nvidia-dra, operator: Exists}
  - {key: status-taint.cluster-autoscaler.kubernetes.io/nvidia-dra, operator: Exists}
  - {key: readiness.k8s.io/gpu-burn-in, operator: Exists}
  - {key: readiness.k8s.io/gpu-throughput, operator: Exists}
  - {key: readiness.k8s.io/nccl-all-reduce, operator: Exists}
  - {key: readiness.k8s.io/gpu-pool, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
daemonsets:
  tolerations:
  - {operator: Exists, effect: NoSchedule}
node-feature-discovery:
  master:
    tolerations: *deployments
  worker:
    tolerations:
    - {operator: Exists, effect: NoSchedule}
