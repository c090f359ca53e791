# The values that existing files set, away from their defaults. Switches that leave objects out are tested apart.
nameOverride: gate
fullnameOverride: ready
namespaceOverride: kube-public
commonLabels: {team: platform, tier: 1}
image: {repository: example.com/controller, tag: 20260101, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicaCount: 3
resources: {limits: {memory: 256Mi}}
priorityClassName: system-node-critical
podLabels: {team: nodes, control-plane: other}
podAnnotations: {note: "a: {{ b }}\n- c", scrape: true}
podSecurityContext: {fsGroup: 7}
securityContext: {runAsUser: 7}
terminationGracePeriodSeconds: 10
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
topologySpreadConstraints: [{maxSkew: 2, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
podDisruptionBudget: {enabled: true, minAvailable: 50%}
healthProbeBindAddress: ":9001"
livenessProbe: {path: /healthz/healthz, initialDelaySeconds: 1, periodSeconds: 2}
readinessProbe: {path: /readyz/caches, initialDelaySeconds: 3, periodSeconds: 4}
controller: {kubeAPIQPS: 2.5, kubeAPIBurst: 1000000, nodeConcurrentReconciles: 3, ruleConcurrentReconciles: 2, enableNodeStateMetrics: true, pprofBindAddress: ":9002"}
leaderElection: {enabled: true, namespace: kube-system}
rbac: {create: true}
serviceAccount: {create: true, name: account, annotations: {role: x}}
metrics: {enabled: true, secure: true, bindAddress: ":9003", service: {port: 443, targetPort: 9003}, certDir: /m, certSecretName: m}
webhook: {enabled: true, port: 9004, service: {port: 444, targetPort: 9004}, certDir: /w, certSecretName: w}
validatingWebhook: {enabled: true, name: check, webhookName: check.example.com, failurePolicy: Ignore, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1, v1beta1]}
certManager:
  enabled: true
  certificateSubject: {organizations: [example]}
  issuer: {create: false, name: ours}
  metricsCertificate: {create: true, name: for-metrics}
  webhookCertificate: {create: true, name: for-webhook}
nodeReadinessRules:
- name: agent
  nodeSelector: {matchLabels: {pool: a}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/agent, effect: NoSchedule}
  conditions: [{type: example.com/AgentReady, requiredStatus: "True"}]
crds: {preInstallCheck: false}
