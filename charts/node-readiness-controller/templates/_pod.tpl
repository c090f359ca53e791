{{/* What the manager's pods and the hook Jobs share: a Job must run wherever the manager can. */}}
{{- define "nrc.pod" -}}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- if .Values.hostNetwork }}
hostNetwork: true
# Cluster DNS needs the pod network.
dnsPolicy: Default
{{- end }}
{{- end }}

{{- define "nrc.replicas" -}}
{{- if kindIs "invalid" .Values.replicaCount }}{{ ternary 2 1 .Values.leaderElection.enabled }}
{{- else }}{{ int .Values.replicaCount }}
{{- end }}
{{- end }}

{{/* Not empty if GKE would refuse the pods without a ResourceQuota for their priority class. */}}
{{- define "nrc.needsQuota" -}}
{{- $wanted := dig "enabled" true (.Values.resourceQuota | default dict) }}
{{- $critical := has .Values.priorityClassName (list "system-cluster-critical" "system-node-critical") }}
{{- if and $wanted $critical (ne (include "nrc.namespace" .) "kube-system") }}true{{ end }}
{{- end }}

{{/* A NetworkPolicy's egress: DNS, the ports that API servers usually have, and what the values add. */}}
{{- define "nrc.egress" -}}
- ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
- ports: [{protocol: TCP, port: 443}, {protocol: TCP, port: 6443}]
{{- with .Values.networkPolicy.egress }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "nrc.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (ternary (toJson .Values.image.tag) (.Values.image.tag | default .Chart.AppVersion) (kindIs "float64" .Values.image.tag) | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- range $key, $value := dict "env" .Values.extraEnv "resources" .Values.resources "securityContext" .Values.securityContext }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The manager's command. All that values set is here, so that args can be replaced freely. */}}
{{- define "nrc.command" -}}
- /manager
- {{ printf "--health-probe-bind-address=%v" .Values.healthProbeBindAddress | quote }}
{{- if .Values.leaderElection.enabled }}
- --leader-elect
- --leader-election-namespace={{ include "nrc.leaseNamespace" . }}
{{- end }}
{{- with .Values.controller }}
{{- range $flag, $value := dict "kube-api-qps" .kubeAPIQPS "kube-api-burst" .kubeAPIBurst "node-concurrent-reconciles" .nodeConcurrentReconciles "rule-concurrent-reconciles" .ruleConcurrentReconciles "enable-node-state-metrics" .enableNodeStateMetrics "enable-node-readiness-evaluation" (dig "enableNodeReadinessEvaluation" true .) "pprof-bind-address" .pprofBindAddress "zap-devel" (.logging).development }}
{{- with $value }}
- {{ printf "--%s=%s" $flag (ternary . (toJson .) (kindIs "string" .)) | quote }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.metrics.enabled }}
- {{ printf "--metrics-bind-address=%s" (include "nrc.metricsAddress" .) | quote }}
{{- if .Values.metrics.secure }}
- --metrics-secure
{{- end }}
{{- end }}
{{- if include "nrc.metricsSecret" . }}
- {{ printf "--metrics-cert-dir=%s" .Values.metrics.certDir | quote }}
{{- end }}
{{- if .Values.webhook.enabled }}
- --enable-webhook
- --webhook-port={{ .Values.webhook.port }}
- {{ printf "--webhook-cert-dir=%s" .Values.webhook.certDir | quote }}
{{- end }}
{{- end }}
