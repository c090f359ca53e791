# A pod that starts before Istio's CNI plugin is installed is outside the mesh: its
# traffic gets no mTLS and no authorization policy. One that starts before ztunnel fails.
#
# Both DaemonSets tolerate every taint. istiod needs values.yaml, and CoreDNS needs
# ../coredns/patch.yaml.
#
# With Cluster Autoscaler, apply cluster-autoscaler.yaml in place of this file.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: istio-ambient
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/istio-ambient, effect: NoSchedule}
  checks:
  - name: cni
    daemonSet: {namespace: istio-system, name: istio-cni-node}
  - name: ztunnel
    daemonSet: {namespace: istio-system, name: ztunnel}
  holdAfter: 30s # Longer than an upgrade of either takes.
  rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
  deadline: {after: 10m}
