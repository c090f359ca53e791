{{- if .Values.certManager.enabled }}
{{- $name := include "nrc.fullname" . }}
{{- $manager := .Values.certManager }}
{{- $issuer := include "nrc.chosenName" (list . $manager.issuer.name "selfsigned-issuer") }}
{{- $wanted := list }}
{{- if and (include "nrc.metricsSecret" .) $manager.metricsCertificate.create }}
{{- $wanted = append $wanted (dict "name" (include "nrc.chosenName" (list . $manager.metricsCertificate.name "metrics-certs")) "secret" (include "nrc.metricsSecret" .) "service" "metrics-service") }}
{{- end }}
{{- if and .Values.webhook.enabled $manager.webhookCertificate.create }}
{{- $wanted = append $wanted (dict "name" (include "nrc.webhookCertificate" .) "secret" .Values.webhook.certSecretName "service" "webhook-service") }}
{{- end }}
{{- if $manager.issuer.create }}
# With a long-lived CA, renewing a serving certificate does not change what callers trust.
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "nrc.metadata" (list . (printf "%s-ca-signer" $name)) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "nrc.metadata" (list . (printf "%s-ca" $name)) }}
spec:
  {{- omit (.Files.Get "files/ca.yaml" | fromYaml).spec "secretName" "issuerRef" | toYaml | nindent 2 }}
  secretName: {{ $name }}-ca
  issuerRef: {kind: Issuer, name: {{ $name }}-ca-signer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "nrc.metadata" (list . $issuer) }}
spec:
  ca: {secretName: {{ $name }}-ca}
{{- end }}
{{- range $wanted }}
{{- $host := printf "%s.%s.svc" (include "nrc.shortName" (list $ .service)) (include "nrc.namespace" $) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "nrc.metadata" (list $ .name) }}
spec:
  secretName: {{ .secret | quote }}
  dnsNames: [{{ $host }}, {{ $host }}.cluster.local]
  {{- with $manager.certificateSubject.organizations }}
  subject:
    organizations: {{ toJson . }}
  {{- end }}
  issuerRef: {kind: Issuer, name: {{ $issuer | quote }}}
{{- end }}
{{- end }}
