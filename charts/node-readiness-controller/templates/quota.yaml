{{- if include "nrc.needsQuota" . }}
apiVersion: v1
kind: ResourceQuota
{{ include "nrc.metadata" (list . (printf "%s-critical-pods" (include "nrc.fullname" .))) }}
{{ .Files.Get "files/critical-pods.yaml" }}
{{- end }}
