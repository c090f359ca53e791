# Moves metrics to TLS on port 8443, for callers with nrr-metrics-reader only.
# List the components in this order: cert-manager, metrics, tls, then any other.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- certificate.yaml
- rbac.yaml
labels:
- pairs:
    app.kubernetes.io/name: nrrcontroller
patches:
- target: {kind: Deployment, name: nrr-controller-manager}
  patch: |
    - {op: test, path: /spec/template/spec/containers/0/command/3, value: "--metrics-bind-address=:8080"}
    - {op: replace, path: /spec/template/spec/containers/0/command/3, value: "--metrics-bind-address=:8443"}
    - {op: add, path: /spec/template/spec/containers/0/command/-, value: --metrics-secure}
    - {op: add, path: /spec/template/spec/containers/0/command/-, value: --metrics-cert-dir=/tmp/k8s-metrics-server/metrics-certs}
    - {op: replace, path: /spec/template/spec/containers/0/ports/1, value: {name: https, containerPort: 8443}}
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: nrr-controller-manager, namespace: nrr-system}
    spec:
      template:
        spec:
          containers:
          - name: manager
            volumeMounts:
            - {name: metrics-certs, mountPath: /tmp/k8s-metrics-server/metrics-certs, readOnly: true}
          volumes:
          - name: metrics-certs
            # Optional, as cert-manager may be waiting for a node that only this pod can release.
            secret: {secretName: metrics-server-cert, optional: true}
