# The reporter as a sidecar, in the pod of the agent that it probes.
# Apply config/reporter first.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: security-agent
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: security-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nrr-reporter-role}
subjects:
- {kind: ServiceAccount, name: security-agent, namespace: kube-system}
---
# The one condition that the admission policy lets this account write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: security-agent-condition
rules:
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodeconditions]
  resourceNames: [example.com/SecurityAgentReady]
  verbs: [report]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: security-agent-condition
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: security-agent-condition}
subjects:
- {kind: ServiceAccount, name: security-agent, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: security-agent
  namespace: kube-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: security-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: security-agent}
    spec:
      serviceAccountName: security-agent
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      # Without a toleration for the rule's taint the pod never starts, and the node is held for ever.
      tolerations:
      - operator: Exists
      containers:
      - name: agent
        image: example.com/security-agent:1 # Your agent, which serves /healthz on port 8080.
      - name: reporter
        image: node-readiness-reporter # A placeholder: use the image that you built and pushed.
        command: [/reporter]
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        - {name: CONDITION_TYPE, value: example.com/SecurityAgentReady}
        - {name: CHECK_ENDPOINT, value: "http://127.0.0.1:8080/healthz"}
        - {name: CHECK_INTERVAL, value: 5s}
        ports:
        - {name: metrics, containerPort: 9445}
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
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
  name: security-agent
spec:
  # It only previews. Remove this line once `kubectl get nrr security-agent -o yaml` shows what you expect.
  dryRun: true
  nodeSelector:
    matchLabels: {kubernetes.io/os: linux}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/security-agent, effect: NoSchedule}
  conditions:
  - {type: example.com/SecurityAgentReady, requiredStatus: "True", maxHeartbeatAge: 15m}
  maxHeld: 20% # Otherwise an outage of the reporters holds every node, though the agents are healthy.
