{{- if not (include "nrc.hookWritesRules" .) }}
{{- range include "nrc.rules" . | fromJsonArray }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
