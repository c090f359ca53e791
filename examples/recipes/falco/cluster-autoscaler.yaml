# rule.yaml as the two rules that Cluster Autoscaler needs. It takes no flags for them.
# Edit only the first rule: the second refers to its values. See docs/autoscalers.md.
apiVersion: v1
kind: List
items:
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: falco-status
  spec:
    dryRun: &dryRun true # Set it to false once status.dryRunResults shows what you expect.
    nodeSelector: &nodes
      matchLabels: {kubernetes.io/os: linux}
    enforcementMode: continuous
    taint: {key: status-taint.cluster-autoscaler.kubernetes.io/falco, effect: NoSchedule}
    checks: &checks
    - name: falco
      daemonSet: {namespace: falco, name: falco}
    holdAfter: 2m # Longer than an upgrade takes, which loads the driver again.
    rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
    deadline: {after: 15m}
# Have nodes register with this rule's taint. It tells the autoscaler that a new node is still starting.
- apiVersion: readiness.node.x-k8s.io/v1alpha1
  kind: NodeReadinessRule
  metadata:
    name: falco-startup
  spec:
    dryRun: *dryRun
    nodeSelector: *nodes
    enforcementMode: bootstrap-only
    taint: {key: startup-taint.cluster-autoscaler.kubernetes.io/falco, effect: NoSchedule}
    checks: *checks
