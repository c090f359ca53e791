{{- $name := printf "%s-node-readiness-controller" .Release.Name }}
{{- $selector := dict "app.kubernetes.io/name" .Chart.Name "app.kubernetes.io/instance" .Release.Name }}
{{- $selector = set $selector "control-plane" "controller-manager" | toJson }}
{{- $issuer := printf "%s-%s" $name .Values.certManager.issuer.name }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}-manager}
spec:
  replicas: 1
  selector: {matchLabels: {{ $selector }}}
  template:
    metadata: {labels: {{ $selector }}}
    spec:
      serviceAccountName: {{ $name }}
      containers:
      - name: manager
        image: earlier
        command: [/manager]
        args: [--leader-elect, "--metrics-bind-address=:8443", --enable-webhook]
        ports: [{name: metrics, containerPort: 8443}, {name: webhook-server, containerPort: 9443}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: {{ $name }}}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector: {matchLabels: {{ $selector }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}-manager-role}
rules:
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, update]}
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules, nodereadinessrules/status, nodereadinessrules/finalizers]
  verbs: [get, list, watch, patch, update]
- {apiGroups: [readiness.node.x-k8s.io], resources: [nodereadinessevaluations], verbs: [get, list, watch, create]}
- {apiGroups: [readiness.node.x-k8s.io], resources: [nodereadinessevaluations/status], verbs: [get, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}-manager-rolebinding}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-manager-role}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace }}}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-metrics-service}
spec:
  selector: {{ $selector }}
  ports: [{name: {{ ternary "https" "http" .Values.metrics.secure }}, port: 8443, targetPort: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ $name }}-webhook-service}
spec:
  selector: {{ $selector }}
  ports: [{name: webhook, port: 443, targetPort: 9443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ $name }}-{{ .Values.validatingWebhook.name }}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: {{ $issuer }}}
spec: {selfSigned: {}}
{{- range ternary (list "webhook" "metrics") (list "webhook") .Values.metrics.secure }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: {{ $name }}-{{ (get $.Values.certManager (printf "%sCertificate" .)).name }}}
spec: {issuerRef: {kind: Issuer, name: {{ $issuer }}}}
{{- end }}
{{- range .Values.nodeReadinessRules }}
---
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: {{ .name }}}
spec: {{ omit . "name" | toJson }}
{{- end }}
