{{- $name := include "nrc.fullname" . }}
{{- $monitor := .Values.metrics.serviceMonitor | default dict }}
{{- if $monitor.enabled }}
{{- $scheme := include "nrc.metricsScheme" . }}
{{- $endpoint := omit (first (.Files.Get "files/metrics-monitor.yaml" | fromYaml).spec.endpoints) "port" }}
{{- range $key, $value := pick $monitor "interval" "scrapeTimeout" "metricRelabelings" "relabelings" }}
{{- if $value }}{{ $_ := set $endpoint $key $value }}{{ end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "nrc.metadata" (list . (printf "%s-metrics-monitor" $name) $monitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "nrc.selector" . | nindent 6 }}
  endpoints:
  - port: {{ $scheme }}
    {{- toYaml $endpoint | nindent 4 }}
    {{- if .Values.metrics.secure }}
    scheme: https
    {{- with $monitor.bearerTokenFile }}
    bearerTokenFile: {{ quote . }}
    {{- else }}
    authorization:
      credentials: {name: {{ $name }}-metrics-scraper, key: token}
    {{- end }}
    tlsConfig:
      {{- if $monitor.tlsConfig }}
      {{- toYaml $monitor.tlsConfig | nindent 6 }}
      {{- else if include "nrc.metricsSecret" . }}
      serverName: {{ include "nrc.shortName" (list . "metrics-service") }}.{{ include "nrc.namespace" . }}.svc
      ca:
        secret: {name: {{ include "nrc.metricsSecret" . | quote }}, key: ca.crt}
      {{- else }}
      # Each replica signs a certificate for itself when it starts.
      insecureSkipVerify: true
      {{- end }}
    {{- end }}
{{- end }}
{{- with .Values.monitoring }}
{{- if .prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "nrc.metadata" (list $ (printf "%s-alerts" $name) .prometheusRule.labels) }}
{{ $.Files.Get "files/alerts.yaml" }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "nrc.metadata" (list $ (printf "%s-dashboard" $name) (dict "grafana_dashboard" "1") .dashboard.labels) }}
{{ $.Files.Get "files/dashboard.yaml" }}
{{- end }}
{{- end }}
