{{- /*
The CRD is never part of a release, so no uninstall or rollback can delete it. Helm creates
a missing one as a hook, and never deletes a hook that is a CRD. hooks.yaml updates it.
*/}}
{{- if dig "install" true .Values.crds }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- if not (include "nrc.knowsCluster" .) }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{ toYaml $crd }}
{{- else if and (include "nrc.connected" .) (not (include "nrc.liveCRD" . | fromJson)) }}
{{- $_ := merge $crd.metadata.annotations (dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-weight" "-20") }}
{{ toYaml $crd }}
{{- end }}
{{- end }}
