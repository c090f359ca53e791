# NVIDIA's DCGM diagnostic at level 3: memory, PCIe, and minutes of full load on every GPU.
apiVersion: v1
kind: PodTemplate
metadata:
  name: gpu-burn-in
  namespace: node-tests
template:
  spec:
    # Do not request nvidia.com/gpu. Karpenter would take the node for full, and launch another for the pods that
    # wait, and then another. The GPU operator's runtime class and NVIDIA_VISIBLE_DEVICES give the pod all GPUs.
    # On a recheck, drain the node first: nothing keeps this pod from GPUs that are in use.
    runtimeClassName: nvidia
    automountServiceAccountToken: false
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    containers:
    - name: burn-in
      image: nvcr.io/nvidia/cloud-native/dcgm:3.3.9-1-ubuntu22.04 # Use the version that your GPU operator does.
      command: [sh, -ec, "nv-hostengine; dcgmi diag --run 3"]
      env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      resources:
        requests: {cpu: 100m, memory: 128Mi} # Small enough to fit beside the pods that wait.
