# Work that tolerates every taint, and ends once /done exists in its pod.
apiVersion: batch/v1
kind: Job
metadata: {name: training, namespace: default}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {workload: training}
    spec:
      restartPolicy: Never
      nodeSelector: {pool: busy}
      tolerations:
      - operator: Exists
      containers:
      - name: main
        image: docker.io/library/busybox:1.37
        command: [sh, -c, "until [ -e /done ]; do sleep 1; done"]
