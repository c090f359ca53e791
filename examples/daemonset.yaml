# Holds a storage node until the DaemonSet's pod on it is Ready. No node condition
# is needed. The DaemonSet must tolerate the taint.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: storage
spec:
  nodeSelector:
    matchLabels: {pool: storage}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/storage, effect: NoSchedule}
  checks:
  - name: agent
    daemonSet: {namespace: kube-system, name: storage-agent}
