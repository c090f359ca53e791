# The API server gives DaemonSets a toleration for each rule's taint. See docs/registration.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- policy.yaml
