# What all reporters of a cluster share. Each brings its own account: see examples/reporter.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- role.yaml
- policy.yaml
