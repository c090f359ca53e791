# Keeps new pods off a GPU node whenever its driver is not healthy.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu
spec:
  nodeSelector:
    matchLabels: {accelerator: gpu}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/gpu, effect: NoSchedule}
  conditions:
  - {type: example.com/DriverReady, requiredStatus: "True"}
