# rule.yaml as the two rules that Cluster Autoscaler needs. It takes no flags for them.
# Edit only the first rule: the second refers to its values. See docs/autoscalers.md.
apiVersion: v1
kind: List
items:
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: node-critical-status
  spec:
    dryRun: &dryRun true # Set it to false once status.dryRunResults shows what you expect.
    nodeSelector: &nodes
      matchLabels: {kubernetes.io/os: linux}
    enforcementMode: continuous
    taint: {key: status-taint.cluster-autoscaler.kubernetes.io/node-critical, effect: NoSchedule}
    checks: &checks
    - name: critical
      daemonSets:
        selector:
          matchLabels: {example.com/node-critical: "true"}
        # Whoever can label a DaemonSet in these namespaces can hold nodes.
        namespaces: [kube-system, security]
    holdAfter: 2m # Longer than it takes to replace one of their pods.
    rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
    deadline: {after: 15m}
# Have nodes register with this rule's taint. It tells the autoscaler that a new node is still starting.
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: node-critical-startup
  spec:
    dryRun: *dryRun
    nodeSelector: *nodes
    enforcementMode: bootstrap-only
    taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/node-critical, effect: NoSchedule}
    checks: *checks
