# Metrics over plain HTTP, on port 8080.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- service.yaml
patches:
- target: {kind: Deployment, name: nrr-controller-manager}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/command/-, value: "--metrics-bind-address=:8080"}
    - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: http, containerPort: 8080}}
