{{- /* The account whose token the ServiceMonitor sends. OpenShift refuses a monitor that reads Prometheus' own. */}}
{{- $monitor := .Values.metrics.serviceMonitor | default dict }}
{{- if and $monitor.enabled .Values.metrics.secure (not $monitor.bearerTokenFile) }}
{{- $name := printf "%s-metrics-scraper" (include "nrc.fullname" .) }}
apiVersion: v1
kind: ServiceAccount
{{ include "nrc.metadata" (list . $name) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
{{ include "nrc.metadata" (list . $name) }}
  annotations:
    kubernetes.io/service-account.name: {{ $name }}
type: kubernetes.io/service-account-token
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "nrc.clusterMetadata" (list . $name) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "nrc.fullname" . }}-metrics-reader}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ include "nrc.namespace" . | quote }}}
{{- end }}
{{- end }}
