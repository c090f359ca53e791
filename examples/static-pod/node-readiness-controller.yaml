# For a kubeadm control plane: set the manager's image, and copy this file to
# /etc/kubernetes/manifests on each control-plane node. See docs/install.md.
apiVersion: v1
kind: Pod
metadata:
  name: node-readiness-controller
  namespace: kube-system
  labels:
    component: node-readiness-controller
    tier: control-plane
spec:
  # It starts before there is a pod network.
  hostNetwork: true
  # The kubelet cannot look up a class, so a static pod states the number too.
  priorityClassName: system-node-critical
  priority: 2000001000
  tolerations:
  - operator: Exists
  securityContext:
    seccompProfile: {type: RuntimeDefault}
  initContainers:
  # A static pod has no service account, and only root can read the host's kubeconfig.
  - name: kubeconfig
    image: docker.io/library/busybox:1.37
    command: [sh, -ec, "rm -f /kubeconfig/config; umask 277; cat /host/kubeconfig >/kubeconfig/config; chown 65532:65532 /kubeconfig/config"]
    resources:
      requests: {cpu: 10m, memory: 16Mi}
    securityContext:
      runAsUser: 0
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL], add: [CHOWN]}
    volumeMounts:
    - {name: host-kubeconfig, mountPath: /host/kubeconfig, readOnly: true}
    - {name: kubeconfig, mountPath: /kubeconfig}
  containers:
  - name: manager
    image: ghcr.io/nodereadinesscontroller/node-readiness-controller:v0.1.0
    imagePullPolicy: IfNotPresent
    command:
    - /manager
    - --kubeconfig=/kubeconfig/config
    - --leader-elect
    - --leader-election-namespace=kube-system
    - --enable-node-readiness-evaluation
    - --health-probe-bind-address=127.0.0.1:8081
    args:
    - --zap-log-level=info
    livenessProbe:
      httpGet: {host: 127.0.0.1, path: /healthz, port: 8081}
      initialDelaySeconds: 15
      periodSeconds: 20
      timeoutSeconds: 5
    readinessProbe:
      httpGet: {host: 127.0.0.1, path: /readyz, port: 8081}
      periodSeconds: 5
      timeoutSeconds: 5
    resources:
      requests: {cpu: 10m, memory: 64Mi}
      limits: {cpu: 500m, memory: 128Mi}
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - {name: kubeconfig, mountPath: /kubeconfig, readOnly: true}
  volumes:
  - name: host-kubeconfig
    hostPath: {path: /etc/kubernetes/admin.conf, type: File}
  - name: kubeconfig
    emptyDir: {medium: Memory}
