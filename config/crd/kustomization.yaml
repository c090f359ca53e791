# A provider that ships the CRDs puts its name on them, and Helm shows that when it refuses a second install:
#   labels: [{pairs: {app.kubernetes.io/managed-by: NAME}}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/readiness.node.x-k8s.io_nodereadinessrules.yaml
- bases/readiness.node.x-k8s.io_nodereadinessevaluations.yaml
- bases/readiness.node.x-k8s.io_nodereadinesstasks.yaml
