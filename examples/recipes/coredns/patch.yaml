# Istio's ztunnel and Falco need DNS to start. When every node is new, CoreDNS must
# therefore start on a held node.
#
#   kubectl -n kube-system patch deployment coredns --type json --patch-file patch.yaml
#
# Add a line for each other rule that selects these nodes. An upgrade of the cluster can
# undo this patch. If your provider manages CoreDNS, set the tolerations in its add-on.
- {op: add, path: /spec/template/spec/tolerations/-, value: {key: readiness.k8s.io/istio-ambient, operator: Exists}}
- {op: add, path: /spec/template/spec/tolerations/-, value: {key: readiness.k8s.io/falco, operator: Exists}}
