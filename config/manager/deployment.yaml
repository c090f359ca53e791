apiVersion: apps/v1
kind: Deployment
metadata:
  name: nrr-controller-manager
  namespace: nrr-system
  labels:
    control-plane: controller-manager
    component: node-readiness-controller
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: nrrcontroller
      control-plane: controller-manager
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: manager
      labels:
        app.kubernetes.io/name: nrrcontroller
        control-plane: controller-manager
        component: node-readiness-controller
    spec:
      serviceAccountName: nrr-controller-manager
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 30
      nodeSelector:
        kubernetes.io/os: linux
      # It must run on the nodes that it holds, or nothing would release them.
      tolerations:
      # A replica on a dead node must be replaced. The first toleration that matches a taint counts.
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      - {operator: Exists, effect: NoSchedule}
      - {operator: Exists, effect: NoExecute}
      # The replacement tolerates the dead node too. The old pod stays there as Terminating, and
      # anti-affinity counts such a pod, which a spread constraint does not.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: nrrcontroller
                  control-plane: controller-manager
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: nrrcontroller
            control-plane: controller-manager
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: ghcr.io/nodereadinesscontroller/node-readiness-controller:v0.1.0
        imagePullPolicy: IfNotPresent
        # What the installation depends on is here, so that args can be replaced freely.
        command:
        - /manager
        - --leader-elect
        - --enable-node-readiness-evaluation
        args:
        - --zap-log-level=info
        ports:
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          initialDelaySeconds: 15
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 10m, memory: 64Mi}
          limits: {cpu: 500m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
