apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-node-readiness-controller-manager
spec:
  replicas: 0
  selector:
    matchLabels: &selector
      app.kubernetes.io/name: node-readiness-controller
      app.kubernetes.io/instance: {{ .Release.Name }}
      control-plane: controller-manager
  template:
    metadata:
      labels: *selector
    spec:
      containers:
      - {name: manager, image: earlier, command: [/manager], args: [--leader-elect]}
{{- range list "kept" "dropped" }}
---
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: {{ . }}
spec:
  nodeSelector:
    matchLabels: {pool: e2e, only: earlier}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/{{ . }}, effect: NoSchedule}
  conditions:
  - {type: example.com/Never, requiredStatus: "True"}
{{- end }}
