# A node takes pods only once every node-critical DaemonSet that runs on it has a Ready
# pod there. A team joins the gate by labelling its DaemonSet, with no edit of this rule:
#
#   kubectl label daemonset -n kube-system cilium example.com/node-critical=true
#
# The DaemonSet must tolerate the taint first: {operator: Exists, effect: NoSchedule}.
# `kubectl readiness doctor` finds those that do not. A node on which no labelled
# DaemonSet runs is not released. Whatever a DaemonSet needs in order to start, such as
# CoreDNS, must tolerate the taint too.
#
# With Cluster Autoscaler, apply cluster-autoscaler.yaml in place of this file.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: node-critical
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/node-critical, effect: NoSchedule}
  checks:
  - name: critical
    daemonSets:
      selector:
        matchLabels: {example.com/node-critical: "true"}
      # Whoever can label a DaemonSet in these namespaces can hold nodes.
      namespaces: [kube-system, security]
  holdAfter: 2m # Longer than it takes to replace one of their pods.
  rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
  deadline: {after: 15m}
