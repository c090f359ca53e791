# For the chart cluster-autoscaler. Without this flag it takes a held node for one that
# will never fit, and may add more nodes or remove it.
#
# From 1.36, startup-taint-prefix: readiness.k8s.io/ covers all rules.
# Where you cannot set flags, use a key under startup-taint.cluster-autoscaler.kubernetes.io/
# in the rule and in kubelet.yaml. For a taint that comes and goes on nodes in service,
# use one under status-taint.cluster-autoscaler.kubernetes.io/.
extraArgs:
  startup-taint: readiness.k8s.io/ebs-csi
