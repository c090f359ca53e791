# For the chart istiod. ztunnel is not Ready until it reaches istiod, so where every
# node is new, istiod must start on a held one.
# Helm replaces the whole list: add those that you have now.
tolerations:
- {key: readiness.k8s.io/istio-ambient, operator: Exists}
