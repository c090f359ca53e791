# Registers nodes with the taint of ../ebs-csi/rule.yaml. Enforce that rule first.
#
# Use startupTaints: under taints, Karpenter would start no node for a pod without the
# toleration. Editing the list replaces the pool's nodes, so add all gates in one edit.
#
# Karpenter can put the taint back just after it was lifted. The controller lifts it again.
# Karpenter counts a stuck node as capacity and does not replace it: give the rule a
# deadline, and act on the alert or the label readiness.k8s.io/overdue.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  template:
    spec:
      startupTaints:
      - {key: readiness.k8s.io/ebs-csi, effect: NoSchedule}
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: kubernetes.io/os, operator: In, values: [linux]}
