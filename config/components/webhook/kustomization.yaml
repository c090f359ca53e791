# The validating webhook. It needs the cert-manager component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- certificate.yaml
- service.yaml
- webhook.yaml
labels:
- pairs:
    app.kubernetes.io/name: nrrcontroller
patches:
- target: {kind: Deployment, name: nrr-controller-manager}
  patch: |
    - {op: add, path: /spec/template/spec/containers/0/command/-, value: --enable-webhook}
    - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: webhook-server, containerPort: 9443}}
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
            - {name: webhook-certs, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
          volumes:
          - name: webhook-certs
            # Optional, as cert-manager may be waiting for a node that only this pod can release.
            secret: {secretName: webhook-server-certs, optional: true}
