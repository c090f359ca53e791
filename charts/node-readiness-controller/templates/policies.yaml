{{- /* Each MutatingAdmissionPolicy, by the value that turns it on, with its name in files/. */}}
{{- range $key, $file := dict "taintAtRegistration" "taint-at-registration" "mutatingAdmissionPolicy" "daemonset-tolerations" }}
{{- $values := get $.Values $key | default dict }}
{{- if $values.enabled }}
{{- $name := printf "%s-%s" (include "nrc.fullname" $) $file }}
{{- $version := "admissionregistration.k8s.io/v1" }}
{{- if and (include "nrc.knowsCluster" $) (not ($.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $version))) }}
{{- $version = "admissionregistration.k8s.io/v1beta1" }}
{{- if not ($.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $version)) }}
{{- fail (printf "%s.enabled needs MutatingAdmissionPolicy, which this cluster does not serve: see docs/registration.md" $key) }}
{{- end }}
{{- end }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{ include "nrc.clusterMetadata" (list $ $name) }}
spec: {{- merge (pick $values "reinvocationPolicy") ($.Files.Get (printf "files/%s.yaml" $file) | fromYaml).spec | toYaml | nindent 2 }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "nrc.clusterMetadata" (list $ $name) }}
spec: {{- set ($.Files.Get (printf "files/%s-binding.yaml" $file) | fromYaml).spec "policyName" $name | toYaml | nindent 2 }}
{{- end }}
{{- end }}
