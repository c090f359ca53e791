# What a pod does before Falco runs on its node is never seen.
#
# Falco does not tolerate the taint: install it with values.yaml first. It downloads its
# rules when it starts, so CoreDNS needs ../coredns/patch.yaml.
#
# With Cluster Autoscaler, apply cluster-autoscaler.yaml in place of this file.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: falco
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/falco, effect: NoSchedule}
  checks:
  - name: falco
    daemonSet: {namespace: falco, name: falco}
  holdAfter: 2m # Longer than an upgrade takes, which loads the driver again.
  rearmOnReboot: true # Without it, a rebooted node would take pods until holdAfter has passed.
  deadline: {after: 15m}
