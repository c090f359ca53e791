# For the chart cluster-autoscaler. Without this flag, it assumes that pods will never fit
# on a held node, and may add more nodes or remove that one.
#
# Name only the taints of bootstrap-only rules here. A continuous rule needs a taint key under
# status-taint.cluster-autoscaler.kubernetes.io/, and no flag. See docs/autoscalers.md.
extraArgs:
  startup-taint: readiness.k8s.io/ebs-csi
