{{- $served := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}{{ $served = . }}{{ end }}
{{- end }}
{{- /* Only the controller removes what this policy adds, so by default there is none without a replica. */}}
{{- $defaults := dict "taintAtRegistration" (and $served (ne (include "nrc.replicas" .) "0")) }}

{{- /* Each MutatingAdmissionPolicy, by the value that turns it on, with its name in files/. */}}
{{- range $key, $file := dict "taintAtRegistration" "taint-at-registration" "mutatingAdmissionPolicy" "daemonset-tolerations" }}
{{- $values := get $.Values $key | default dict }}
{{- if ternary $values.enabled (get $defaults $key) (kindIs "bool" $values.enabled) }}
{{- if and (not $served) (include "nrc.knowsCluster" $) }}
{{- fail (printf "%s.enabled needs MutatingAdmissionPolicy, which this cluster does not serve: see docs/registration.md" $key) }}
{{- end }}
{{- $name := printf "%s-%s" (include "nrc.fullname" $) $file }}
{{- $version := $served | default "admissionregistration.k8s.io/v1" }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{ include "nrc.clusterMetadata" (list $ $name) }}
spec: {{- merge (pick $values "reinvocationPolicy") ($.Files.Get (printf "files/%s.yaml" $file) | fromYaml).spec | toYaml | nindent 2 }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "nrc.clusterMetadata" (list $ $name) }}
  {{- if eq $key "taintAtRegistration" }}
  annotations:
    # Argo CD then binds the policy once the controller is healthy, and unbinds it before it deletes the controller.
    argocd.argoproj.io/sync-wave: "1"
  {{- end }}
spec: {{- set ($.Files.Get (printf "files/%s-binding.yaml" $file) | fromYaml).spec "policyName" $name | toYaml | nindent 2 }}
{{- end }}
{{- end }}
