{{- define "nrc.name" -}}
{{- .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "nrc.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* (list $ suffix): a name for a Service or Job, which has at most 63 characters. */}}
{{- define "nrc.shortName" -}}
{{- $suffix := index . 1 }}
{{- include "nrc.fullname" (first .) | trunc (int (sub 62 (len $suffix))) | trimSuffix "-" }}-{{ $suffix }}
{{- end }}

{{- define "nrc.namespace" -}}
{{- .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "nrc.leaseNamespace" -}}
{{- .Values.leaderElection.namespace | default (include "nrc.namespace" .) }}
{{- end }}

{{- define "nrc.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "nrc.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* (list $ value default): a name whose end a value can set. */}}
{{- define "nrc.chosenName" -}}
{{- include "nrc.fullname" (first .) }}-{{ index . 1 | default (last .) }}
{{- end }}

{{- define "nrc.webhookCertificate" -}}
{{- include "nrc.chosenName" (list . .Values.certManager.webhookCertificate.name "serving-cert") }}
{{- end }}

{{/* Empty unless metrics are served with a certificate from a Secret. */}}
{{- define "nrc.metricsSecret" -}}
{{- if and .Values.metrics.enabled .Values.metrics.secure }}
{{- .Values.metrics.certSecretName | default (ternary "metrics-server-cert" "" .Values.certManager.enabled) }}
{{- end }}
{{- end }}

{{- define "nrc.metricsAddress" -}}
{{- $target := toString .Values.metrics.service.targetPort | regexFind "^[0-9]+$" }}
{{- .Values.metrics.bindAddress | default (printf ":%s" ($target | default "8443")) }}
{{- end }}

{{- define "nrc.metricsPort" -}}
{{- include "nrc.metricsAddress" . | splitList ":" | last }}
{{- end }}

{{- define "nrc.metricsScheme" -}}
{{- ternary "https" "http" .Values.metrics.secure }}
{{- end }}

{{/* Immutable in a Deployment that exists. */}}
{{- define "nrc.selector" -}}
app.kubernetes.io/name: {{ include "nrc.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
control-plane: controller-manager
{{- end }}

{{/* (list maps...): their entries as strings. Of two with one key, the later counts. */}}
{{- define "nrc.strings" -}}
{{- $all := dict }}
{{- range . }}{{ range $key, $value := . }}
{{- $_ := set $all $key (ternary $value (toJson $value) (kindIs "string" $value)) }}
{{- end }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* (list $ more...): an object's labels. */}}
{{- define "nrc.labels" -}}
{{- $ := first . }}
{{- $own := dict "app.kubernetes.io/name" (include "nrc.name" $) "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/managed-by" $.Release.Service }}
{{- $_ := set $own "helm.sh/chart" (printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | trunc 63 | trimAll "-_.") }}
{{- include "nrc.strings" (concat (list $.Values.commonLabels $own) (rest .)) }}
{{- end }}

{{/* (list $ name moreLabels...): the metadata of a cluster-scoped object. */}}
{{- define "nrc.clusterMetadata" -}}
metadata:
  name: {{ index . 1 | quote }}
  labels: {{- include "nrc.labels" (prepend (rest (rest .)) (first .)) | nindent 4 }}
{{- end }}

{{/* The same for an object in the manager's namespace. */}}
{{- define "nrc.metadata" -}}
{{ include "nrc.clusterMetadata" . }}
  namespace: {{ include "nrc.namespace" (first .) | quote }}
{{- end }}
