# Registers nodes with the taint of rule.yaml. End that rule's dry run first.
#
# Use startupTaints: under taints, Karpenter would start no node for a pod without the
# toleration. Editing the list replaces the pool's nodes, so add all gates in one edit,
# or follow docs/autoscalers.md to keep the nodes.
#
# Karpenter can put the taint back just after it was removed. The controller removes it again.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      startupTaints:
      - {key: readiness.k8s.io/node-agents, effect: NoSchedule}
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: kubernetes.io/os, operator: In, values: [linux]}
