# The API server taints each new node for the rules that select it. See docs/registration.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- policy.yaml
