{{- $selector := include "nrc.selector" . | fromYaml }}
{{- $component := dict "component" "node-readiness-controller" }}
{{- $probeAddress := toString .Values.healthProbeBindAddress }}
{{- $probes := ne $probeAddress "0" }}
{{- $metricsSecret := include "nrc.metricsSecret" . }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- /* The Secrets are optional, as cert-manager may be waiting for a node that only this pod can release. */}}
{{- if .Values.webhook.enabled }}
{{- $volumes = prepend $volumes (dict "name" "webhook-certs" "secret" (dict "secretName" .Values.webhook.certSecretName "optional" true)) }}
{{- $mounts = prepend $mounts (dict "name" "webhook-certs" "mountPath" .Values.webhook.certDir "readOnly" true) }}
{{- end }}
{{- if $metricsSecret }}
{{- $volumes = prepend $volumes (dict "name" "metrics-certs" "secret" (dict "secretName" $metricsSecret "optional" true)) }}
{{- $mounts = prepend $mounts (dict "name" "metrics-certs" "mountPath" .Values.metrics.certDir "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "nrc.metadata" (list . (printf "%s-manager" (include "nrc.fullname" .)) $component $selector) }}
spec:
  replicas: {{ include "nrc.replicas" . }}
  {{- if .Values.hostNetwork }}
  # A new pod needs the ports of an old one.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nrc.strings" (list .Values.commonLabels .Values.podLabels $component $selector) | nindent 8 }}
      annotations: {{- include "nrc.strings" (list (dict "kubectl.kubernetes.io/default-container" "manager") .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "nrc.serviceAccount" . | quote }}
      {{- if not (dig "automountServiceAccountToken" true .Values.serviceAccount) }}
      automountServiceAccountToken: false
      {{- end }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- include "nrc.pod" . | trim | nindent 6 }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not (hasKey (.Values.affinity | default dict) "podAntiAffinity") }}
        {{- /* Keeps a replacement off a dead node, where the old pod stays as Terminating. */}}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- toYaml $selector | nindent 18 }}
        {{- end }}
      topologySpreadConstraints:
      {{- with .Values.topologySpreadConstraints }}
      {{- toYaml . | nindent 6 }}
      {{- else }}
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {{- toYaml $selector | nindent 12 }}
      {{- end }}
      containers:
      - name: manager
        {{- include "nrc.container" . | nindent 8 }}
        command: {{- include "nrc.command" . | nindent 8 }}
        {{- with .Values.extraArgs }}
        args: {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if or $probes .Values.metrics.enabled .Values.webhook.enabled }}
        ports:
        {{- end }}
        {{- if $probes }}
        - {name: health, containerPort: {{ splitList ":" $probeAddress | last }}}
        {{- end }}
        {{- if .Values.metrics.enabled }}
        - {name: {{ include "nrc.metricsScheme" . }}, containerPort: {{ include "nrc.metricsPort" . }}}
        {{- end }}
        {{- if .Values.webhook.enabled }}
        - {name: webhook-server, containerPort: {{ .Values.webhook.port }}}
        {{- end }}
        {{- if $probes }}
        {{- range $name, $probe := pick .Values "livenessProbe" "readinessProbe" }}
        {{ $name }}:
          httpGet:
            path: {{ $probe.path | quote }}
            port: health
            {{- if and $.Values.hostNetwork (regexMatch "^(127[.]0[.]0[.]1|localhost):" $probeAddress) }}
            host: 127.0.0.1
            {{- end }}
          initialDelaySeconds: {{ $probe.initialDelaySeconds }}
          periodSeconds: {{ $probe.periodSeconds }}
          timeoutSeconds: 5
        {{- end }}
        {{- end }}
        {{- with $mounts }}
        volumeMounts: {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 6 }}
      {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "nrc.metadata" (list . (include "nrc.fullname" .)) }}
spec:
  {{- with .Values.podDisruptionBudget }}
  {{- /* 0 is a value. */}}
  {{- if has .maxUnavailable (list nil "") }}
  minAvailable: {{ .minAvailable }}
  {{- else }}
  maxUnavailable: {{ .maxUnavailable }}
  {{- end }}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
