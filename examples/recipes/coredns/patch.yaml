# Istio's ztunnel, Falco and NVIDIA's GPU driver need DNS to start. When every node is new,
# CoreDNS must therefore start on a held node.
#
#   kubectl -n kube-system patch deployment coredns --type json --patch-file patch.yaml
#
# Add a line for each other rule that selects these nodes. An upgrade of the cluster can
# undo this patch. If your provider manages CoreDNS, set the tolerations in its add-on.
- op: add
  path: &end /spec/template/spec/tolerations/-
  value: {key: readiness.k8s.io/istio-ambient, operator: Exists}
- {op: add, path: *end, value: {key: readiness.k8s.io/falco, operator: Exists}}
- {op: add, path: *end, value: {key: readiness.k8s.io/nvidia-gpu-operator, operator: Exists}}
- {op: add, path: *end, value: {key: readiness.k8s.io/nvidia-dra, operator: Exists}}
- {op: add, path: *end, value: {key: readiness.k8s.io/gpu-burn-in, operator: Exists}}
- {op: add, path: *end, value: {key: readiness.k8s.io/gpu-throughput, operator: Exists}}
- {op: add, path: *end, value: {key: readiness.k8s.io/nccl-all-reduce, operator: Exists}}
- {op: add, path: *end, value: {key: readiness.k8s.io/gpu-pool, operator: Exists}}
# The taints of the recipes' cluster-autoscaler.yaml.
- {op: add, path: *end, value: {key: startup-taint.cluster-autoscaler.kubernetes.io/istio-ambient, operator: Exists}}
- {op: add, path: *end, value: {key: status-taint.cluster-autoscaler.kubernetes.io/istio-ambient, operator: Exists}}
- {op: add, path: *end, value: {key: startup-taint.cluster-autoscaler.kubernetes.io/falco, operator: Exists}}
- {op: add, path: *end, value: {key: status-taint.cluster-autoscaler.kubernetes.io/falco, operator: Exists}}
- {op: add, path: *end, value: {key: startup-taint.cluster-autoscaler.kubernetes.io/nvidia-dra, operator: Exists}}
- {op: add, path: *end, value: {key: status-taint.cluster-autoscaler.kubernetes.io/nvidia-dra, operator: Exists}}
