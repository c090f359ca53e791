# An all-reduce of 256 MiB with NCCL, with one process for each GPU of both nodes. It checks the sums, and reports
# the bus bandwidth.
#
# As it is, NCCL uses TCP over the pod network. To test InfiniBand, RoCE or EFA, add what your jobs have for it:
# the image, the resource or network annotation, and the NCCL_ variables. The capability IPC_LOCK needs a namespace
# whose Pod Security level is privileged.
apiVersion: v1
kind: PodTemplate
metadata:
  name: nccl-all-reduce
  namespace: node-tests
template:
  spec:
    # It gets the GPUs without a request, as ../gpu-burn-in/template.yaml explains. So a job that lands on a partner
    # in service shares them with this pod for a few seconds. In a pool of fixed size, request all GPUs instead.
    runtimeClassName: nvidia
    automountServiceAccountToken: false
    terminationGracePeriodSeconds: 1
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    containers:
    - name: all-reduce
      image: docker.io/pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime # Use the one that your jobs do.
      # The controller's RANK and WORLD_SIZE count nodes. torchrun gives each process its own, which count GPUs.
      command:
      - torchrun
      - --nnodes=$(WORLD_SIZE)
      - --node-rank=$(RANK)
      - --master-addr=$(MASTER_ADDR)
      - --master-port=29500
      - --nproc-per-node=gpu
      - --no-python
      - python
      - -c
      - |
        import os
        import time

        import torch
        import torch.distributed as dist

        BYTES, ROUNDS = 256 * 2**20, 50

        gpu = int(os.environ["LOCAL_RANK"])
        torch.cuda.set_device(gpu)
        dist.init_process_group("nccl")
        ranks = dist.get_world_size()
        data = torch.empty(BYTES // 4, dtype=torch.float32, device="cuda")

        def reduce(rounds):
            began = time.monotonic()
            for _ in range(rounds):
                dist.all_reduce(data.fill_(1))
            torch.cuda.synchronize()
            return (time.monotonic() - began) / rounds

        reduce(5)  # This sets up the connections.
        seconds = reduce(ROUNDS)
        if not data.eq(ranks).all():
            raise SystemExit(f"GPU {gpu} has wrong sums")
        if gpu == 0:
            with open("/dev/termination-log", "w") as log:
                print(f"busbw={BYTES / seconds * 2 * (ranks - 1) / ranks / 1e9:.2f}", file=log)
        dist.destroy_process_group()
      env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      - {name: NCCL_DEBUG, value: WARN}
      resources:
        requests: {cpu: 100m, memory: 128Mi} # Small enough to fit beside the pods that wait.
      volumeMounts:
      - {name: shared-memory, mountPath: /dev/shm}
    volumes:
    - {name: shared-memory, emptyDir: {medium: Memory}}
