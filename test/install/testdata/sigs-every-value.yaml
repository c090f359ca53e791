# Every value of Kubernetes SIGs' chart. This project's chart must take each.
nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""
commonLabels: {}
image: {repository: example.com/controller, tag: "", pullPolicy: IfNotPresent}
imagePullSecrets: []
replicaCount: 1
resources: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
podSecurityContext: {}
securityContext: {}
terminationGracePeriodSeconds: 10
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
podDisruptionBudget: {enabled: true, minAvailable: 1, maxUnavailable: ""}
healthProbeBindAddress: ":8081"
livenessProbe: {path: /healthz, initialDelaySeconds: 15, periodSeconds: 20}
readinessProbe: {path: /readyz, initialDelaySeconds: 5, periodSeconds: 10}
controller:
  kubeAPIQPS: -1
  kubeAPIBurst: -1
  nodeConcurrentReconciles: 1
  ruleConcurrentReconciles: 1
  enableNodeStateMetrics: false
  pprofBindAddress: ""
  logging: {development: false}
leaderElection: {enabled: true, namespace: ""}
rbac: {create: true}
serviceAccount: {create: true, name: "", annotations: {}, automountServiceAccountToken: true}
extraVolumes: []
extraVolumeMounts: []
networkPolicy: {enabled: true, ingress: [], egress: []}
metrics:
  enabled: true
  secure: true
  bindAddress: ":8443"
  service: {port: 8443, targetPort: 8443}
  certDir: /tmp/k8s-metrics-server/metrics-certs
  certSecretName: metrics-server-cert
  serviceMonitor:
    enabled: true
    labels: {}
    interval: 30s
    scrapeTimeout: 10s
    bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    tlsConfig: {}
    metricRelabelings: []
    relabelings: []
webhook:
  enabled: true
  port: 9443
  service: {port: 443, targetPort: 9443}
  certDir: /tmp/k8s-webhook-server/serving-certs
  certSecretName: webhook-server-certs
validatingWebhook:
  enabled: true
  name: validating-webhook-configuration
  webhookName: vnodereadinessrule.readiness.node.x-k8s.io
  failurePolicy: Fail
  sideEffects: None
  path: /validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule
  admissionReviewVersions: [v1]
certManager:
  enabled: true
  certificateSubject: {organizations: []}
  issuer: {create: true, name: selfsigned-issuer}
  metricsCertificate: {create: true, name: metrics-certs}
  webhookCertificate: {create: true, name: serving-cert}
mutatingAdmissionPolicy: {enabled: true, configMapName: readiness-taints, reinvocationPolicy: Never}
nodeReadinessRules: []
crds: {preInstallCheck: true}
