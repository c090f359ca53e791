{{- if (.Values.networkPolicy).enabled }}
{{- $ports := list }}
{{- if ne (toString .Values.healthProbeBindAddress) "0" }}
{{- $ports = append $ports (splitList ":" .Values.healthProbeBindAddress | last) }}
{{- end }}
{{- if .Values.metrics.enabled }}
{{- $ports = append $ports (include "nrc.metricsPort" .) }}
{{- end }}
{{- if .Values.webhook.enabled }}
{{- $ports = append $ports .Values.webhook.port }}
{{- end -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "nrc.metadata" (list . (include "nrc.fullname" .)) }}
spec:
  podSelector:
    matchLabels: {{- include "nrc.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if or $ports .Values.networkPolicy.ingress }}
  ingress:
  {{- end }}
  {{- /* An entry with no ports would admit all. */}}
  {{- with $ports }}
  - ports:
    {{- range . }}
    - {protocol: TCP, port: {{ . }}}
    {{- end }}
  {{- end }}
  {{- with .Values.networkPolicy.ingress }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  egress: {{- include "nrc.egress" . | nindent 2 }}
{{- end }}
