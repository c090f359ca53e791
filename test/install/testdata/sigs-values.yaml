# A values file for sigs-chart, which this project's chart must take as it is.
metrics: {enabled: true, secure: false}
podDisruptionBudget: {enabled: true, maxUnavailable: 1}
webhook: {enabled: true}
# No pod serves the webhook in these tests.
validatingWebhook: {enabled: true, failurePolicy: Ignore}
certManager: {enabled: true}
nodeReadinessRules:
- name: agent
  nodeSelector: {matchLabels: {pool: a}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/agent, effect: NoSchedule}
  conditions: [{type: example.com/AgentReady, requiredStatus: "True"}]
