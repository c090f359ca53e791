{{- /*
The CRDs are never part of a release, so no uninstall or rollback can delete them. Helm creates
a missing one as a hook, and never deletes a hook that is a CRD. hooks.yaml updates them.
*/}}
{{- range include "nrc.crdFiles" . | fromJsonArray }}
{{- $crd := $.Files.Get (printf "files/%s.yaml" .) | fromYaml }}
{{- if not (include "nrc.knowsCluster" $) }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
---
{{ toYaml $crd }}
{{- else if and (include "nrc.connected" $) (not (include "nrc.liveCRD" $crd.metadata.name | fromJson)) }}
{{- $_ := merge $crd.metadata.annotations (dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-weight" "-20") }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
