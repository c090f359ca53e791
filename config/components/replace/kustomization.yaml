# Lets the manager ask for new nodes in place of bad ones, for rules with `deadline.action: Replace`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- role.yaml
