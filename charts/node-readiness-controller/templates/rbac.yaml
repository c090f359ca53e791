{{- $name := include "nrc.fullname" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "nrc.serviceAccount" .) "namespace" (include "nrc.namespace" .)) }}
{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "nrc.metadata" (list . (include "nrc.serviceAccount" .)) }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- include "nrc.strings" (list .) | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ dig "automountServiceAccountToken" true .Values.serviceAccount }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $bound := list "manager-role" }}
{{- $unbound := list "nodereadinessrule-admin-role" "nodereadinessrule-editor-role" "nodereadinessrule-viewer-role" }}
{{- if and .Values.metrics.enabled .Values.metrics.secure }}
{{- $bound = append $bound "metrics-auth-role" }}
{{- $unbound = append $unbound "metrics-reader" }}
{{- end }}
{{- if (.Values.replace).enabled }}
{{- $bound = append $bound "replace-role" }}
{{- end }}
{{- range concat $bound $unbound }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nrc.clusterMetadata" (list $ (printf "%s-%s" $name .)) }}
{{ $.Files.Get (printf "files/%s.yaml" .) }}
{{- end }}
{{- range $bound }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "nrc.clusterMetadata" (list $ (printf "%s-%sbinding" $name .)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-{{ . }}}
subjects: {{- toYaml $subjects | nindent 0 }}
{{- end }}
{{- if .Values.leaderElection.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "nrc.clusterMetadata" (list . (printf "%s-leader-election-role" $name)) }}
  namespace: {{ include "nrc.leaseNamespace" . | quote }}
{{ .Files.Get "files/leader-election-role.yaml" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "nrc.clusterMetadata" (list . (printf "%s-leader-election-rolebinding" $name)) }}
  namespace: {{ include "nrc.leaseNamespace" . | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-leader-election-role}
subjects: {{- toYaml $subjects | nindent 0 }}
{{- end }}
{{- end }}
