# For the chart istiod. ztunnel is not Ready until it reaches istiod, so when every
# node is new, istiod must start on a held node.
#
# Keep the tolerations that you have now. Add a line for each other rule that selects these nodes.
tolerations:
- {key: readiness.k8s.io/istio-ambient, operator: Exists}
- {key: startup-taint.cluster-autoscaler.kubernetes.io/istio-ambient, operator: Exists}
- {key: status-taint.cluster-autoscaler.kubernetes.io/istio-ambient, operator: Exists}
