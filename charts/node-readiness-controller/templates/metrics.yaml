{{- if .Values.metrics.enabled }}
{{- $selector := include "nrc.selector" . | fromYaml -}}
apiVersion: v1
kind: Service
{{ include "nrc.metadata" (list . (include "nrc.shortName" (list . "metrics-service")) $selector) }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
  - name: {{ include "nrc.metricsScheme" . }}
    port: {{ .Values.metrics.service.port | default (include "nrc.metricsPort" .) }}
    targetPort: {{ .Values.metrics.service.targetPort | default (include "nrc.metricsScheme" .) }}
{{- end }}
