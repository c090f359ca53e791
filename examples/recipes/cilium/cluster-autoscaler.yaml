# rule.yaml as the two rules that Cluster Autoscaler needs. It takes no flags for them.
# Edit only the first rule: the second refers to its values. See docs/autoscalers.md.
apiVersion: v1
kind: List
items:
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: cilium-status
  spec:
    dryRun: &dryRun true # Set it to false once status.dryRunResults shows what you expect.
    nodeSelector: &nodes
      matchLabels: {kubernetes.io/os: linux}
    enforcementMode: continuous
    taint: {key: status-taint.cluster-autoscaler.kubernetes.io/cilium, effect: NoSchedule}
    checks: &checks
    - name: agent
      daemonSet: {namespace: kube-system, name: cilium}
    holdAfter: 1m # Longer than an upgrade of the agent takes.
    rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
    deadline: {after: 10m}
# Have nodes register with this rule's taint. It tells the autoscaler that a new node is still starting.
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: cilium-startup
  spec:
    dryRun: *dryRun
    nodeSelector: *nodes
    enforcementMode: bootstrap-only
    taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/cilium, effect: NoSchedule}
    checks: *checks
