{{- if (.Values.taintAtRegistration).enabled }}
{{- $name := printf "%s-taint-at-registration" (include "nrc.fullname" .) }}
{{- $version := "admissionregistration.k8s.io/v1" }}
{{- if and (include "nrc.knowsCluster" .) (not (.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $version))) }}
{{- $version = "admissionregistration.k8s.io/v1beta1" }}
{{- if not (.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $version)) }}
{{- fail "taintAtRegistration.enabled needs MutatingAdmissionPolicy, which this cluster does not serve: see docs/registration.md" }}
{{- end }}
{{- end }}
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
{{ include "nrc.clusterMetadata" (list . $name) }}
{{ .Files.Get "files/taint-at-registration.yaml" }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
{{ include "nrc.clusterMetadata" (list . $name) }}
spec: {{- set (.Files.Get "files/taint-at-registration-binding.yaml" | fromYaml).spec "policyName" $name | toYaml | nindent 2 }}
{{- end }}
