# Until the driver has registered, the scheduler does not know how many volumes the
# node can attach, and may send it too many.
#
# The driver's node pods tolerate every taint.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: ebs-csi
spec:
  dryRun: true # Set it to false once status.dryRunResults shows what you expect.
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
    matchExpressions:
    # The driver does not run on these kinds of EKS node.
    - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, auto, hybrid]}
  enforcementMode: bootstrap-only
  rearmOnReboot: true
  taint: {key: readiness.k8s.io/ebs-csi, effect: NoSchedule}
  checks:
  - name: driver
    csiDriver: {name: ebs.csi.aws.com}
  # The CSINode still lists the driver after a reboot, so the pod must be Ready too.
  # Use chart 2.47 or later, in which the pod has a readiness probe.
  - name: pod
    daemonSet: {namespace: kube-system, name: ebs-csi-node}
  deadline: {after: 10m}
