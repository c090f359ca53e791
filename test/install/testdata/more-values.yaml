# To add to every-value.yaml: the values that came later, away from their defaults.
controller: {enableNodeReadinessEvaluation: false, logging: {development: true}}
replace: {enabled: true}
nodeTests: {namespaces: [default, kube-node-lease, default]}
mutatingAdmissionPolicy: {enabled: true, configMapName: taints, reinvocationPolicy: IfNeeded}
taintAtRegistration: {enabled: true}
podDisruptionBudget: {maxUnavailable: 0}
serviceAccount: {automountServiceAccountToken: false}
extraVolumes: [{name: extra, emptyDir: {}}]
extraVolumeMounts: [{name: extra, mountPath: /extra}]
networkPolicy:
  enabled: true
  ingress: [{ports: [{port: 9002}]}]
  egress: [{ports: [{port: 8443}]}]
metrics:
  serviceMonitor:
    enabled: true
    labels: {release: a}
    interval: 5s
    scrapeTimeout: 4s
    bearerTokenFile: /token
    tlsConfig: {serverName: mine}
    metricRelabelings: [{action: drop}]
    relabelings: [{action: keep}]
