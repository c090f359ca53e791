# The issuer that the tls and webhook components share. It needs cert-manager in the cluster.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- issuer.yaml
labels:
- pairs:
    app.kubernetes.io/name: nrrcontroller
