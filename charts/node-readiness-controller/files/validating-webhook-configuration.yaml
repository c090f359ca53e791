# Generated from config/ by `make generate`. Do not edit.
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: nrr-webhook-service
      namespace: nrr-system
      path: /validate-readiness-node-x-k8s-io-v1alpha1-nodereadinessrule
  failurePolicy: Fail
  matchConditions:
  - expression: oldObject == null || object.spec != oldObject.spec
    name: spec-is-new-or-changed
  name: vnodereadinessrule.readiness.node.x-k8s.io
  rules:
  - apiGroups:
    - readiness.node.x-k8s.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - nodereadinessrules
  sideEffects: None
