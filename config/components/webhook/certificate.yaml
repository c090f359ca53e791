apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nrr-serving-cert
  namespace: nrr-system
spec:
  secretName: webhook-server-certs
  dnsNames:
  - nrr-webhook-service.nrr-system.svc
  - nrr-webhook-service.nrr-system.svc.cluster.local
  issuerRef: {kind: Issuer, name: nrr-ca-issuer}
