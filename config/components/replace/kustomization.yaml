# Lets the manager ask for a reboot or a new node, for rules with `repair` or `deadline.action: Replace`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- role.yaml
