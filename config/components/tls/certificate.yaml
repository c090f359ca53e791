apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nrr-metrics-certs
  namespace: nrr-system
spec:
  secretName: metrics-server-cert
  dnsNames:
  - nrr-metrics-service.nrr-system.svc
  - nrr-metrics-service.nrr-system.svc.cluster.local
  issuerRef: {kind: Issuer, name: nrr-ca-issuer}
