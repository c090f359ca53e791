# A provider that ships the CRD patches its label app.kubernetes.io/managed-by: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/readiness.node.x-k8s.io_nodereadinessrules.yaml
