{{/* Not empty if the capabilities are a real cluster's. Those that `helm template` makes up name no kinds. */}}
{{- define "nrc.knowsCluster" -}}
{{- if .Capabilities.APIVersions.Has "apps/v1/Deployment" }}true{{ end }}
{{- end }}

{{/* Not empty if lookup works. It does not in a client-side dry run, nor under Argo CD. */}}
{{- define "nrc.connected" -}}
{{- if lookup "v1" "Namespace" "" "default" }}true{{ end }}
{{- end }}

{{/*
Not empty under `helm template`, and so under Argo CD. It adds the API versions that it is
given to all that Helm was built with, and no cluster serves this one any more.
*/}}
{{- define "nrc.onlyRenders" -}}
{{- if and (.Capabilities.APIVersions.Has "apps/v1beta1") (not (include "nrc.connected" .)) }}true{{ end }}
{{- end }}

{{/* The names in files/ of the CRDs to install. */}}
{{- define "nrc.crdFiles" -}}
{{- ternary (list "crd" "evaluation-crd" "task-crd") list (dig "install" true .Values.crds) | toJson }}
{{- end }}

{{/* (name): that CRD of the cluster as JSON, or {}. */}}
{{- define "nrc.liveCRD" -}}
{{- lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" . | toJson }}
{{- end }}

{{/* (root, CRD): what the cluster stores of its versions, as JSON. Kubernetes 1.30 drops selectableFields. */}}
{{- define "nrc.storedVersions" -}}
{{- $versions := deepCopy (last .).spec.versions }}
{{- if semverCompare "<1.31.0-0" (first .).Capabilities.KubeVersion.Version }}
{{- range $versions }}{{ $_ := unset . "selectableFields" }}{{ end }}
{{- end }}
{{- toJson $versions }}
{{- end }}

{{- define "nrc.rulesAreServed" -}}
{{- if .Capabilities.APIVersions.Has "readiness.node.x-k8s.io/v1alpha1/NodeReadinessRule" }}true{{ end }}
{{- end }}

{{/*
Not empty if a hook writes the rules. Helm refuses a manifest with a kind that is not served
yet, and would miss the removal of a rule that an earlier manifest lacked, so under Helm a
hook always does. Tools that only render get plain objects, and so track them from the start.
*/}}
{{- define "nrc.hookWritesRules" -}}
{{- if and (include "nrc.knowsCluster" .) (not (include "nrc.onlyRenders" .)) }}
{{- if or (include "nrc.connected" .) (not (include "nrc.rulesAreServed" .)) }}true{{ end }}
{{- end }}
{{- end }}

{{/* The rules of the values, as a JSON list of objects. */}}
{{- define "nrc.rules" -}}
{{- $rules := list }}
{{- range .Values.nodeReadinessRules }}
{{- $metadata := (include "nrc.clusterMetadata" (list $ .name) | fromYaml).metadata }}
{{- if include "nrc.connected" $ }}
{{- /* Without this, Helm would delete a rule that was in the previous revision's manifest. */}}
{{- $_ := set $metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- else }}
{{- /* Argo CD then deletes the rules first, and waits for their finalizers. */}}
{{- $_ := set $metadata "annotations" (dict "argocd.argoproj.io/sync-wave" "1") }}
{{- /* In the first sync their CRD comes from a hook, which runs after Argo CD's dry run. */}}
{{- $_ := set $metadata.annotations "argocd.argoproj.io/sync-options" "SkipDryRunOnMissingResource=true" }}
{{- end }}
{{- $rules = append $rules (dict "apiVersion" "readiness.node.x-k8s.io/v1alpha1" "kind" "NodeReadinessRule" "metadata" $metadata "spec" (omit . "name")) }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* Not empty if the values or the cluster have rules of this release. */}}
{{- define "nrc.hasRules" -}}
{{- if .Values.nodeReadinessRules }}true
{{- else if include "nrc.rulesAreServed" . }}
{{- range (lookup "readiness.node.x-k8s.io/v1alpha1" "NodeReadinessRule" "" "").items }}
{{- $marks := .metadata.annotations | default dict }}
{{- if and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Not empty if a rule of the values is being deleted. */}}
{{- define "nrc.hasTerminatingRules" -}}
{{- if include "nrc.rulesAreServed" . }}
{{- range .Values.nodeReadinessRules }}
{{- if dig "metadata" "deletionTimestamp" "" (lookup "readiness.node.x-k8s.io/v1alpha1" "NodeReadinessRule" "" .name) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}
