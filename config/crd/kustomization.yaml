# A provider that ships the CRDs patches their label app.kubernetes.io/managed-by: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/readiness.node.x-k8s.io_nodereadinessrules.yaml
- bases/readiness.node.x-k8s.io_nodereadinessevaluations.yaml
- bases/readiness.node.x-k8s.io_nodereadinesstasks.yaml
