# Multiplies 16-bit matrices on all GPUs at once, and reports the slowest GPU. The first 30 seconds do not count,
# as a GPU that is badly cooled is fast until it is hot.
apiVersion: v1
kind: PodTemplate
metadata:
  name: gpu-throughput
  namespace: node-tests
template:
  spec:
    # It gets the GPUs without a request, as ../gpu-burn-in/template.yaml explains.
    runtimeClassName: nvidia
    automountServiceAccountToken: false
    terminationGracePeriodSeconds: 1
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    containers:
    - name: throughput
      image: docker.io/pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime # Use the one that your jobs do.
      command:
      - python
      - -c
      - |
        import time
        from concurrent.futures import ThreadPoolExecutor

        import torch

        SIZE, BATCH = 8192, 20

        def tflops(matrix, seconds):
            began, products = time.monotonic(), 0
            while time.monotonic() - began < seconds:
                for _ in range(BATCH):
                    torch.mm(matrix, matrix)
                torch.cuda.synchronize(matrix.device)
                products += BATCH
            return 2 * SIZE**3 * products / (time.monotonic() - began) / 1e12

        def measure(gpu):
            matrix = torch.randn(SIZE, SIZE, dtype=torch.float16, device=f"cuda:{gpu}")
            tflops(matrix, 30)
            return tflops(matrix, 30)

        torch.cuda.init()  # It fails if there is no GPU.
        gpus = range(torch.cuda.device_count())
        with ThreadPoolExecutor(len(gpus)) as pool:
            results = list(pool.map(measure, gpus))

        with open("/dev/termination-log", "w") as log:
            print(f"tflops={min(results):.1f}", file=log)
            for gpu, result in enumerate(results):
                print(f"GPU {gpu}: {result:.1f} TFLOPS", file=log)
      env:
      - {name: NVIDIA_VISIBLE_DEVICES, value: all}
      - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
      resources:
        requests: {cpu: 100m, memory: 128Mi} # Small enough to fit beside the pods that wait.
