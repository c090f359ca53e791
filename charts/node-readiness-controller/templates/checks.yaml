{{- /* What the schema cannot check. The chart has no crds/ folder, so a CRD that is found was there before. */}}
{{- if and .Release.IsInstall .Values.crds.preInstallCheck }}
{{- with include "nrc.liveCRD" "nodereadinessrules.readiness.node.x-k8s.io" | fromJson }}
{{- fail (printf "node-readiness-controller is already installed in this cluster. The CRD %s exists, with app.kubernetes.io/managed-by=%s. Look for the controller with `kubectl get pods -A -l component=node-readiness-controller`. If there is none, as after an uninstall, install with --set crds.preInstallCheck=false." .metadata.name (dig "labels" "app.kubernetes.io/managed-by" "(not set)" .metadata)) }}
{{- end }}
{{- end }}
{{- if and (not .Values.leaderElection.enabled) (gt (int (include "nrc.replicas" .)) 1) }}
{{- fail "leaderElection.enabled=false needs replicaCount=1, or all replicas would act at once" }}
{{- end }}
{{- if and .Values.validatingWebhook.enabled (not .Values.webhook.enabled) }}
{{- fail "validatingWebhook.enabled needs webhook.enabled, or nothing would answer and every rule would be refused" }}
{{- end }}
{{- $served := (first (.Files.Get "files/validating-webhook-configuration.yaml" | fromYaml).webhooks).clientConfig.service.path }}
{{- if and .Values.validatingWebhook.enabled (ne .Values.validatingWebhook.path $served) }}
{{- fail (printf "validatingWebhook.path must be %s, the only one that the manager serves" $served) }}
{{- end }}
{{- if and .Values.metrics.enabled (eq (toString .Values.metrics.bindAddress) "0") }}
{{- fail "metrics.bindAddress=0 turns metrics off: remove it, or set metrics.enabled=false" }}
{{- end }}
{{- if and ((.Values.monitoring).prometheusRule).enabled (not .Values.metrics.enabled) }}
{{- fail "monitoring.prometheusRule.enabled needs metrics.enabled" }}
{{- end }}
{{- if and (.Values.metrics.serviceMonitor).enabled (not .Values.metrics.enabled) }}
{{- fail "metrics.serviceMonitor.enabled needs metrics.enabled" }}
{{- end }}
{{- $seen := dict }}
{{- range .Values.nodeReadinessRules }}
{{- if hasKey $seen .name }}
{{- fail (printf "nodeReadinessRules has two rules named %q" .name) }}
{{- end }}
{{- $_ := set $seen .name true }}
{{- end }}
