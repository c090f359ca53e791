# An agent that is Ready once /tmp/up exists in its pod.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: default}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations:
      - operator: Exists
      containers:
      - name: agent
        image: docker.io/library/busybox:1.37
        readinessProbe:
          exec: {command: [test, -e, /tmp/up]}
          periodSeconds: 1
          timeoutSeconds: 10
          failureThreshold: 1
