{{- $name := include "nrc.fullname" . }}
{{- if (.Values.nodeTests).namespaces }}
{{- /* The controller knows it by this name, whatever the release is called. */}}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "nrc.clusterMetadata" (list . "node-readiness-retest") }}
{{ .Files.Get "files/node-readiness-retest.yaml" }}
{{- end }}
{{- if .Values.rbac.create }}
{{- range (.Values.nodeTests).namespaces | default list | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "nrc.clusterMetadata" (list $ (printf "%s-node-tests-role" $name)) }}
  namespace: {{ . | quote }}
{{ $.Files.Get "files/node-tests-role.yaml" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "nrc.clusterMetadata" (list $ (printf "%s-node-tests-rolebinding" $name)) }}
  namespace: {{ . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-node-tests-role}
subjects:
- kind: ServiceAccount
  name: {{ include "nrc.serviceAccount" $ | quote }}
  namespace: {{ include "nrc.namespace" $ | quote }}
{{- end }}
{{- end }}
