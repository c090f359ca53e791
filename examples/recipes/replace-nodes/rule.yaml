# Asks for a new node in place of one that never became ready. The request is the Node
# condition readiness.k8s.io/ReplacementRequested. Cluster API acts on it with
# machinehealthcheck.yaml, and medik8s with nodehealthcheck.yaml. Use one of the two.
#
# Put your own DaemonSet in the check, and give the controller the permission first:
#   kubectl apply -k config/components/replace
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: replace-nodes
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {example.com/pool: workers}
  enforcementMode: bootstrap-only
  taint: {key: readiness.k8s.io/replace-nodes, effect: NoSchedule}
  checks:
  - name: network
    daemonSet: {namespace: kube-system, name: network-agent}
  deadline: {after: 10m, action: Replace, maxReplacements: 3}
