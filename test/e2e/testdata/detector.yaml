# Node Problem Detector's program, in the busybox image. A guest's pods reach the API server only from its own network.
apiVersion: v1
kind: ServiceAccount
metadata: {name: node-problem-detector, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: node-problem-detector}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-problem-detector"}
subjects:
- {kind: ServiceAccount, name: node-problem-detector, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-problem-detector, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: node-problem-detector}
  template:
    metadata:
      labels: {app: node-problem-detector}
    spec:
      serviceAccountName: node-problem-detector
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations:
      - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: pool, operator: In, values: [$POOLS]}
      containers:
      - name: detector
        image: docker.io/library/busybox:1.37
        command: [sh, -ec, 'touch /var/log/kern.log; exec /node-problem-detector "$@"', sh]
        args:
        - --config.system-log-monitor=/config/monitor.json
        - --apiserver-override=https://$SERVER:6443
        - --k8s-exporter-heartbeat-period=10s
        - --port=0
        - --prometheus-port=0
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        volumeMounts:
        - {name: program, mountPath: /node-problem-detector, readOnly: true}
        - {name: config, mountPath: /config}
        - {name: log, mountPath: /var/log}
      volumes:
      - {name: program, hostPath: {path: "$PROGRAM", type: File}}
      - {name: config, configMap: {name: node-problem-detector}}
      - {name: log, hostPath: {path: /run/kernel, type: DirectoryOrCreate}}
