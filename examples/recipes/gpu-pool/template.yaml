# The burn-in of ../gpu-burn-in/template.yaml, for nodes that are in service. It requests all GPUs, so the scheduler
# ends it before a job gets one of them. Karpenter would take a new node that runs it for full, and launch another.
apiVersion: v1
kind: PodTemplate
metadata:
  name: gpu-pool
  namespace: node-tests
template:
  spec:
    runtimeClassName: nvidia
    automountServiceAccountToken: false
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    containers:
    - name: burn-in
      # Use the version that your GPU operator does. DCGM 3 fails on every node with a CUDA 13 driver.
      image: nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04
      command:
      - sh
      - -ec
      - |
        trap 'exit 1' TERM # A job is waiting.
        nv-hostengine
        dcgmi diag --run diagnostic --parameters diagnostic.test_duration=120 &
        wait $!
      env:
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {nvidia.com/gpu: 8}
