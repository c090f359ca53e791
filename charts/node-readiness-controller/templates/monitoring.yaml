{{- $name := include "nrc.fullname" . }}
{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
{{- $scheme := include "nrc.metricsScheme" $ }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "nrc.metadata" (list $ (printf "%s-metrics-monitor" $name) .serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "nrc.selector" $ | nindent 6 }}
  endpoints:
  - port: {{ $scheme }}
    {{- omit (first ($.Files.Get "files/metrics-monitor.yaml" | fromYaml).spec.endpoints) "port" | toYaml | nindent 4 }}
    {{- if $.Values.metrics.secure }}
    scheme: https
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig:
      {{- with include "nrc.metricsSecret" $ }}
      serverName: {{ include "nrc.shortName" (list $ "metrics-service") }}.{{ include "nrc.namespace" $ }}.svc
      ca:
        secret: {name: {{ quote . }}, key: ca.crt}
      {{- else }}
      # Each replica signs a certificate for itself when it starts.
      insecureSkipVerify: true
      {{- end }}
    {{- end }}
{{- end }}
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
