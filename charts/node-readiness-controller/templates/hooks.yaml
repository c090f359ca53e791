{{- /* Jobs that run /helm-hook. Each is left out where it would have nothing to do. */}}
{{- if include "nrc.knowsCluster" . }}
{{- $connected := include "nrc.connected" . }}
{{- $writesRules := and (include "nrc.hookWritesRules" .) (include "nrc.hasRules" .) }}
{{- $account := (.Values.hook).serviceAccountName }}
{{- $sync := list }}
{{- $crds := dict }}
{{- $createsCRD := false }}
{{- range include "nrc.crdFiles" . | fromJsonArray }}
{{- $crd := $.Files.Get (printf "files/%s.yaml" .) | fromYaml }}
{{- $live := include "nrc.liveCRD" $crd.metadata.name | fromJson }}
{{- $stale := and $live (ne (include "nrc.storedVersions" (list $ $live)) (include "nrc.storedVersions" (list $ $crd))) }}
{{- if or $stale (not $connected) }}
{{- $_ := set $crds . $crd }}
{{- $sync = append $sync (printf "--crd=/hook/%s.json" .) }}
{{- $served := $.Capabilities.APIVersions.Has (printf "%s/v1alpha1/%s" $crd.spec.group $crd.spec.names.kind) }}
{{- $createsCRD = or $createsCRD (not (or $connected $served)) }}
{{- end }}
{{- end }}
{{- if $writesRules }}
{{- $sync = append $sync "--rules=/hook/rules.json" }}
{{- end }}

{{- $jobs := dict }}
{{- if $sync }}
{{- /* A rule can be created again only after a controller has let it go, and this release may be what brings one. */}}
{{- $when := ternary "post-install,post-upgrade" "pre-install,pre-upgrade" (not (empty (include "nrc.hasTerminatingRules" .))) }}
{{- $_ := set $jobs "sync" (dict "events" $when "args" $sync) }}
{{- end }}
{{- if $writesRules }}
{{- $_ := set $jobs "uninstall" (dict "events" "pre-delete" "args" (list "--delete-rules")) }}
{{- end }}
{{- if $connected }}
{{- /* A later revision may have other rules. The CRDs only go forward. */}}
{{- $_ := set $jobs "rollback" (dict "events" "pre-rollback" "args" (list "--rules=/hook/rules.json")) }}
{{- end }}

{{- $name := printf "%s-hook" (include "nrc.fullname" .) }}
{{- $events := list }}
{{- range $jobs }}{{ $events = append $events .events }}{{ end }}
{{- $marks := dict "helm.sh/hook" (join "," $events) "helm.sh/hook-weight" "-10" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- if $jobs }}
apiVersion: v1
kind: ConfigMap
{{ include "nrc.metadata" (list . $name) }}
  annotations: {{- toYaml $marks | nindent 4 }}
data:
  rules.json: {{ include "nrc.rules" . | toJson }}
  {{- range $file, $crd := $crds }}
  {{ $file }}.json: {{ toJson $crd | toJson }}
  {{- end }}
{{- /* A Job runs before the release's own quota and policy exist, and the policy does not select its pod. */}}
{{- if include "nrc.needsQuota" . }}
---
apiVersion: v1
kind: ResourceQuota
{{ include "nrc.metadata" (list . $name) }}
  annotations: {{- toYaml $marks | nindent 4 }}
{{ .Files.Get "files/critical-pods.yaml" }}
{{- end }}
{{- if (.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "nrc.metadata" (list . $name) }}
  annotations: {{- toYaml $marks | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/instance: {{ .Release.Name | quote }}, app.kubernetes.io/component: hook}
  policyTypes: [Egress]
  egress: {{- include "nrc.egress" . | nindent 2 }}
{{- end }}
{{- if not $account }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "nrc.metadata" (list . $name) }}
  annotations: {{- toYaml $marks | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "nrc.clusterMetadata" (list . $name) }}
  annotations: {{- toYaml $marks | nindent 4 }}
rules:
{{- if or $writesRules $connected }}
- apiGroups: [readiness.node.x-k8s.io]
  resources: [nodereadinessrules]
  verbs: [create, delete, get, list, update]
{{- end }}
{{- range $crds }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [{{ .metadata.name }}]
  verbs: [get, update]
{{- end }}
{{- if $createsCRD }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [create]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "nrc.clusterMetadata" (list . $name) }}
  annotations: {{- toYaml $marks | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: {{ $name }}, namespace: {{ include "nrc.namespace" . | quote }}}
{{- end }}
{{- end }}

{{- range $job, $spec := $jobs }}
---
apiVersion: batch/v1
kind: Job
{{ include "nrc.metadata" (list $ (include "nrc.shortName" (list $ $job))) }}
  annotations: {{- merge (dict "helm.sh/hook" $spec.events "helm.sh/hook-weight" "0" "helm.sh/hook-output-log-policy" "hook-failed") $marks | toYaml | nindent 4 }}
spec:
  # The program retries by itself.
  backoffLimit: 0
  template:
    metadata:
      {{- /* No Service or search for the manager may find these pods. */}}
      labels: {{- include "nrc.strings" (list $.Values.commonLabels (omit ($.Values.podLabels | default dict) "control-plane" "component") (dict "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" "hook")) | nindent 8 }}
      annotations: {{- include "nrc.strings" (list $.Values.podAnnotations) | nindent 8 }}
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $account | default $name | quote }}
      {{- include "nrc.pod" $ | trim | nindent 6 }}
      {{- with ($.Values.affinity).nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      containers:
      - name: hook
        {{- include "nrc.container" $ | nindent 8 }}
        command:
        - /helm-hook
        - --release={{ $.Release.Name }}
        - --release-namespace={{ $.Release.Namespace }}
        - --timeout={{ ($.Values.hook).timeoutSeconds | default 240 | int }}s
        {{- toYaml $spec.args | nindent 8 }}
        volumeMounts:
        - {name: hook, mountPath: /hook, readOnly: true}
      volumes:
      - {name: hook, configMap: {name: {{ $name }}}}
{{- end }}

{{- if and $connected .Values.leaderElection.enabled }}
---
# The manager creates its lease, so it is not the release's. Helm deletes a hook of the same name.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: ba65f13e.readiness.node.x-k8s.io
  namespace: {{ include "nrc.leaseNamespace" . | quote }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}
