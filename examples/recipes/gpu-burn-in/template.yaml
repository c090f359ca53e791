# NVIDIA's DCGM diagnostic: two minutes of full load on every GPU. That leaves a new node most of the
# 15 minutes that Cluster Autoscaler waits for it.
#
# Where nothing limits the time, `dcgmi diag --run 3` also tests memory, PCIe and power. Time it on a good
# node, and raise the rule's timeout and deadline to match. `--run 1` is no burn-in: it applies no load.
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
      # Use the version that your GPU operator does. DCGM 3 fails on every node with a CUDA 13 driver.
      image: nvcr.io/nvidia/cloud-native/dcgm:4.6.0-1-ubuntu24.04
      command: [sh, -ec, "nv-hostengine; dcgmi diag --run diagnostic --parameters diagnostic.test_duration=120"]
      env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      resources:
        requests: {cpu: 100m, memory: 128Mi} # Small enough to fit beside the pods that wait.
