apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nrr-validating-webhook-configuration
  annotations:
    cert-manager.io/inject-ca-from: nrr-system/nrr-serving-cert
webhooks:
- name: vnodereadinessrule.readiness.node.x-k8s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service:
      namespace: nrr-system
      name: nrr-webhook-service
      path: /validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule
  rules:
  - apiGroups: [readiness.node.x-k8s.io]
    apiVersions: [v1alpha1]
    resources: [nodereadinessrules]
    operations: [CREATE, UPDATE]
  # A finalizer or a bypass must stay changeable while the webhook is down.
  matchConditions:
  - name: spec-is-new-or-changed
    expression: oldObject == null || object.spec != oldObject.spec
