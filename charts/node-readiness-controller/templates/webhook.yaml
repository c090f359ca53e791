{{- $service := include "nrc.shortName" (list . "webhook-service") }}
{{- if .Values.webhook.enabled }}
apiVersion: v1
kind: Service
{{ include "nrc.metadata" (list . $service) }}
spec:
  selector: {{- include "nrc.selector" . | nindent 4 }}
  ports:
  - name: webhook
    port: {{ .Values.webhook.service.port }}
    targetPort: {{ .Values.webhook.service.targetPort | default "webhook-server" }}
{{- end }}
{{- with .Values.validatingWebhook }}
{{- if .enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "nrc.clusterMetadata" (list $ (include "nrc.chosenName" (list $ .name "validating-webhook-configuration"))) }}
  {{- if $.Values.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ include "nrc.namespace" $ }}/{{ include "nrc.webhookCertificate" $ }}
  {{- end }}
webhooks:
- name: {{ .webhookName | quote }}
  {{- pick . "admissionReviewVersions" "failurePolicy" "sideEffects" | toYaml | nindent 2 }}
  clientConfig:
    {{- with .caBundle }}
    caBundle: {{ b64enc . }}
    {{- end }}
    service:
      namespace: {{ include "nrc.namespace" $ | quote }}
      name: {{ $service }}
      port: {{ $.Values.webhook.service.port }}
      path: {{ .path | quote }}
  {{- pick (first ($.Files.Get "files/validating-webhook-configuration.yaml" | fromYaml).webhooks) "rules" "matchConditions" | toYaml | nindent 2 }}
{{- end }}
{{- end }}
