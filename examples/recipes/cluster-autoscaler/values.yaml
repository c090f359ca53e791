# For the chart cluster-autoscaler. Without this flag, it assumes that pods will never fit
# on a held node, and may add more nodes or remove that one.
#
# Name only the taints of bootstrap-only rules here. For a continuous recipe, apply its
# cluster-autoscaler.yaml, which needs no flag. See docs/autoscalers.md.
extraArgs:
  startup-taint: readiness.k8s.io/ebs-csi
