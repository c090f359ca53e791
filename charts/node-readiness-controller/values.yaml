# `make generate` writes values.schema.json and the table in README.md from this file.
# The comment above a value describes it. A value's type is that of its default, unless
# a line "@schema" says more.

# Replaces the chart's name in names and labels.
nameOverride: ""
# Replaces `<release>-<chart>` in names.
fullnameOverride: ""
# Namespace to install into, instead of the release's. It must exist.
namespaceOverride: ""
# Labels for every object.
commonLabels: {}

image:
  # The controller's image. The hook Jobs run it too.
  repository: ghcr.io/nodereadinesscontroller/node-readiness-controller
  # Its tag, or `tag@sha256:digest`. Empty is the chart's `appVersion`.
  # @schema {"type": ["string", "integer"]}
  tag: ""
  # When to pull it.
  # @schema {"enum": ["Always", "IfNotPresent", "Never"]}
  pullPolicy: IfNotPresent
# Secrets to pull the image with, each a `name`.
imagePullSecrets: []
# Replicas of the controller. One is the leader, and all serve the webhook. Null is 2, or 1 without leader election.
# @schema {"type": ["integer", "null"], "minimum": 0}
replicaCount: null
# The controller's requests and limits.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: 500m, memory: 128Mi}
# The pods' priority class.
priorityClassName: system-cluster-critical
resourceQuota:
  # Create the ResourceQuota without which GKE refuses pods of a system priority class. It limits nothing.
  enabled: true
# More labels for the pods of the controller and the hook Jobs.
podLabels: {}
# More annotations for them.
podAnnotations: {}
# The pods' security context.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# The containers' security context.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# Time for the controller to stop.
terminationGracePeriodSeconds: 30
# Nodes that the pods may run on.
nodeSelector:
  kubernetes.io/os: linux
# The pods must tolerate the rules' taints, or nothing releases a new cluster's nodes. The first entry
# has a replica on a dead node replaced, and must stay before the last.
tolerations:
- {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
- {operator: Exists, effect: NoSchedule}
- {operator: Exists, effect: NoExecute}
# The pods' affinity. Without a `podAntiAffinity` here, a new replica avoids nodes that have one.
affinity: {}
# How to spread the replicas. Empty spreads them over nodes where it can.
topologySpreadConstraints: []
# Use the node's network: needed where a rule gates the pod network. Each replica then needs a node of its own.
hostNetwork: false
# More flags for the controller, such as `--zap-log-level=debug`.
# @schema {"items": {"type": ["string"]}}
extraArgs: []
# More environment variables for the controller and the hook Jobs, such as `KUBERNETES_SERVICE_HOST`.
extraEnv: []
# More volumes for the controller's pods.
extraVolumes: []
# More volume mounts for the controller.
extraVolumeMounts: []
networkPolicy:
  # Create a NetworkPolicy. It admits the probe, metrics and webhook ports, and allows DNS and TCP to 443 and 6443.
  enabled: false
  # More ingress rules.
  ingress: []
  # More egress rules, such as for an API server on another port. The hook Jobs get them too.
  egress: []
podDisruptionBudget:
  # Create a PodDisruptionBudget.
  enabled: false
  # Replicas that must stay up: a count or a percentage.
  # @schema {"type": ["integer", "string", "null"]}
  minAvailable: 1
  # Replicas that may be down. If set, it is used in place of `minAvailable`.
  # @schema {"type": ["integer", "string", "null"]}
  maxUnavailable: null
# Address of `/healthz` and `/readyz`. `0` turns them and the probes off.
# @schema {"type": ["string", "integer"], "pattern": "^(0|.*:[0-9]+)$", "maximum": 0}
healthProbeBindAddress: ":8081"
livenessProbe:
  # Path of the liveness probe.
  path: /healthz
  # Wait before the first one.
  initialDelaySeconds: 15
  # Time between two.
  periodSeconds: 20
readinessProbe:
  # Path of the readiness probe.
  path: /readyz
  # Wait before the first one.
  initialDelaySeconds: 0
  # Time between two.
  periodSeconds: 5

controller:
  # Requests a second to the API server. -1 leaves the limit to the server.
  # @schema {"type": ["number", "string"], "pattern": "^-?[0-9]+([.][0-9]+)?$"}
  kubeAPIQPS: -1
  # Requests that may go at once under that limit. -1 is one second's worth.
  kubeAPIBurst: -1
  # Number of nodes to reconcile at the same time. Null is the controller's default.
  # @schema {"type": ["integer", "null"], "minimum": 1}
  nodeConcurrentReconciles: null
  # Number of rules to reconcile at the same time. Null is the controller's default.
  # @schema {"type": ["integer", "null"], "minimum": 1}
  ruleConcurrentReconciles: null
  # Export `node_readiness_nodes_by_state`.
  enableNodeStateMetrics: false
  # Keep a NodeReadinessEvaluation for each node.
  enableNodeReadinessEvaluation: true
  # Address to serve Go's profiles on. Empty is off.
  # @schema {"type": ["string", "integer"], "maximum": 0}
  pprofBindAddress: ""
  logging:
    # Log as plain text, at debug level: `--zap-devel`.
    development: false
leaderElection:
  # Act only while holding the lease. More than one replica needs it.
  enabled: true
  # Namespace of the lease. Empty is the controller's own.
  namespace: ""
rbac:
  # Create the controller's roles and bindings, and the roles for people.
  create: true
replace:
  # Give the controller the permissions for `repair` and `deadline.action: Replace`: to write the status of nodes, and delete NodeClaims.
  enabled: false
nodeTests:
  # Namespaces in which the controller may run the pods of `test` checks. Each must exist, and gets a Role. Any entry also adds the PriorityClass `node-readiness-retest`.
  # @schema {"items": {"type": ["string"], "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}}
  namespaces: []
serviceAccount:
  # Create the controller's service account.
  create: true
  # Its name. Empty is `<fullname>`, or `default` if it is not created.
  name: ""
  # Its annotations.
  annotations: {}
  # Mount its token in the controller's pods. Without it, bring one in `extraVolumes`.
  automountServiceAccountToken: true

metrics:
  # Serve metrics, and create their Service.
  enabled: false
  # Use TLS, and admit only callers with the role `<fullname>-metrics-reader`.
  secure: false
  # Address to serve on. Empty is `service.targetPort` if that is a number, else `:8443`.
  # @schema {"pattern": "^(0|.*:[0-9]+)?$"}
  bindAddress: ""
  service:
    # The Service's port. Null is the one served on.
    # @schema {"type": ["integer", "null"]}
    port: null
    # The port that it leads to. Null is the one served on.
    # @schema {"type": ["integer", "string", "null"]}
    targetPort: null
  # Where the certificate is mounted.
  certDir: /tmp/k8s-metrics-server/metrics-certs
  # Secret with the certificate. Empty is `metrics-server-cert` with cert-manager, and else a self-signed certificate.
  certSecretName: ""
  serviceMonitor:
    # Create a ServiceMonitor for the Prometheus Operator. Needs `metrics.enabled`.
    enabled: false
    # More labels for it.
    labels: {}
    # Time between two scrapes.
    interval: 30s
    # When a scrape gives up. Keep it at or below `interval`.
    scrapeTimeout: 10s
    # With `metrics.secure`, a file in Prometheus' pod with its token, which OpenShift refuses. Empty creates an account for scraping, with its token in a Secret.
    bearerTokenFile: ""
    # With `metrics.secure`, how Prometheus verifies the controller. Empty trusts the CA in the certificate's Secret.
    tlsConfig: {}
    # Relabelings of the samples.
    metricRelabelings: []
    # Relabelings of the target.
    relabelings: []

webhook:
  # Serve the validating webhook, and create its Service.
  enabled: false
  # Port to serve on.
  port: 9443
  service:
    # The Service's port.
    port: 443
    # The port that it leads to. Null is `webhook.port`.
    # @schema {"type": ["integer", "string", "null"]}
    targetPort: null
  # Where the certificate is mounted.
  certDir: /tmp/k8s-webhook-server/serving-certs
  # Secret with the certificate.
  certSecretName: webhook-server-certs
validatingWebhook:
  # Register the webhook with the API server. Needs `webhook.enabled`.
  enabled: false
  # Name of the configuration, after `<fullname>-`. Empty is `validating-webhook-configuration`.
  name: ""
  # Name of the webhook in it.
  webhookName: vnodereadinessrule.readiness.node.x-k8s.io
  # Whether a rule is refused while the webhook is down.
  # @schema {"enum": ["Fail", "Ignore"]}
  failurePolicy: Fail
  # The side effects that it declares.
  # @schema {"enum": ["None", "NoneOnDryRun"]}
  sideEffects: None
  # Path that the API server calls. The controller serves no other.
  path: /validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule
  # Versions of AdmissionReview to use.
  admissionReviewVersions: [v1]
  # The CA of your own certificate, as PEM. Not needed with cert-manager.
  caBundle: ""

certManager:
  # Have cert-manager issue the certificates, and inject the webhook's CA.
  enabled: false
  certificateSubject:
    # Organizations in the certificates' subject.
    organizations: []
  issuer:
    # Create the Issuer, with a CA of its own.
    create: true
    # The Issuer's name, after `<fullname>-`. Empty is `selfsigned-issuer`.
    name: ""
  metricsCertificate:
    # Create the Certificate for secure metrics.
    create: true
    # Its name, after `<fullname>-`. Empty is `metrics-certs`.
    name: ""
  webhookCertificate:
    # Create the Certificate for the webhook.
    create: true
    # Its name, after `<fullname>-`. Empty is `serving-cert`.
    name: ""

taintAtRegistration:
  # Have the API server taint nodes as they register. Null does so wherever the cluster serves MutatingAdmissionPolicy, and `true` fails elsewhere.
  # @schema {"type": ["boolean", "null"]}
  enabled: null
mutatingAdmissionPolicy:
  # Have the API server give DaemonSets a toleration for each rule's taint. Needs MutatingAdmissionPolicy.
  enabled: false
  # Not used, as the policy reads the rules themselves. Kubernetes SIGs' chart has it.
  configMapName: readiness-taints
  # Whether the policy runs again after a webhook has changed the DaemonSet.
  # @schema {"enum": ["Never", "IfNeeded"]}
  reinvocationPolicy: Never
monitoring:
  prometheusRule:
    # Create a PrometheusRule with the alerts.
    enabled: false
    # More labels for it.
    labels: {}
  dashboard:
    # Create a ConfigMap with the Grafana dashboard.
    enabled: false
    # More labels for it. It has `grafana_dashboard: "1"`, unless you set that here.
    labels: {}

# The release's rules: each a `name` and the fields of a rule's spec.
nodeReadinessRules: []
crds:
  # Refuse a fresh install if the rules' CRD exists already.
  preInstallCheck: true
  # Create and update the CRDs. Turn it off where someone else manages them.
  install: true
hook:
  # An account of yours for the hook Jobs. Empty creates one, with its role, for as long as a Job runs.
  serviceAccountName: ""
  # When a hook Job gives up. Keep it below Helm's `--timeout`.
  # @schema {"minimum": 1}
  timeoutSeconds: 240
