# The kubelet pulls the image to run it, and the container exits at once. Add a container for each further image.
apiVersion: v1
kind: PodTemplate
metadata:
  name: image-pre-pull
  namespace: node-tests
template:
  spec:
    automountServiceAccountToken: false
    tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    containers:
    - name: pull
      image: docker.io/pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime # Put in yours, exactly as your pods name it.
      command: ["true"] # In an image without this program, use any that exits with 0, such as yours with --help.
      resources:
        requests: {cpu: 10m, memory: 16Mi}
