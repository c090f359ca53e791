apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: training}
spec:
  nodeSelector: {matchLabels: {pool: training}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/training, effect: NoSchedule}
  conditions:
  - {type: example.com/DriverReady, requiredStatus: "True"}
  checks:
  - name: burn-in
    test:
      namespace: node-tests
      podTemplate: gpu-burn
      measurements:
      - {name: tflops, maxBelowPeers: 10%}
  repair: {steps: [Reboot, Replace], after: 1s, maxConcurrent: 2}
