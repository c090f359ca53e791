# Each new node must run this pod to a good end before it takes work. See docs/node-tests.md.
apiVersion: v1
kind: PodTemplate
metadata: {name: gpu-burn, namespace: node-tests}
template:
  spec:
    runtimeClassName: nvidia # With the variable below, it gives the pod all GPUs.
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    containers:
    - name: burn
      image: example.com/gpu-burn:1
      env: [{name: NVIDIA_VISIBLE_DEVICES, value: all}]
---
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: burn-in}
spec:
  nodeSelector: {matchLabels: {pool: training}}
  enforcementMode: bootstrap-only
  taint: {key: readiness.k8s.io/burn-in, effect: NoSchedule}
  checks:
  - {name: gpus, allocatable: {resource: nvidia.com/gpu, min: "8"}}
  - {name: burn-in, test: {namespace: node-tests, podTemplate: gpu-burn, timeout: 20m}}
