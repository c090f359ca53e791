# The reporter as a DaemonSet of its own, for an agent that listens on the host: here kube-proxy.
# Apply config/reporter first.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-proxy-reporter
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-proxy-reporter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nrr-reporter-role}
subjects:
- {kind: ServiceAccount, name: kube-proxy-reporter, namespace: kube-system}
---
# The one condition that the admission policy lets this account write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-proxy-reporter-condition
rules:
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodeconditions]
  resourceNames: [example.com/KubeProxyReady]
  verbs: [report]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-proxy-reporter-condition
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-proxy-reporter-condition}
subjects:
- {kind: ServiceAccount, name: kube-proxy-reporter, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-proxy-reporter
  namespace: kube-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kube-proxy-reporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-proxy-reporter}
    spec:
      serviceAccountName: kube-proxy-reporter
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      # Without a toleration for the rule's taint the pod never starts, and the node is held for ever.
      tolerations:
      - operator: Exists
      hostNetwork: true
      containers:
      - name: reporter
        image: node-readiness-reporter # A placeholder: use the image that you built and pushed.
        command: [/reporter]
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        - {name: CONDITION_TYPE, value: example.com/KubeProxyReady}
        - {name: CHECK_ENDPOINT, value: "http://127.0.0.1:10256/livez"}
        - {name: CHECK_INTERVAL, value: 5s}
        - {name: FAILURE_THRESHOLD, value: "3"}
        # Each reporter on the host's network needs a port of its own.
        - {name: METRICS_BIND_ADDRESS, value: "127.0.0.1:9446"}
        livenessProbe:
          httpGet: {host: 127.0.0.1, path: /healthz, port: 9446}
        resources:
          requests: {cpu: 5m, memory: 20Mi}
          limits: {memory: 32Mi}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
---
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: kube-proxy
spec:
  # It only previews. Remove this line once `kubectl get nrr kube-proxy -o yaml` shows what you expect.
  dryRun: true
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/kube-proxy, effect: NoSchedule}
  conditions:
  - {type: example.com/KubeProxyReady, requiredStatus: "True", maxHeartbeatAge: 15m}
  maxHeld: 20% # Otherwise an outage of the reporters holds every node, though the agents are healthy.
