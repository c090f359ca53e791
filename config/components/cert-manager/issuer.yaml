# Serving certificates come from a long-lived CA. Were they self-signed, each renewal would
# change what callers trust a minute before the kubelet hands the pods the new files.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: nrr-selfsigned-issuer
  namespace: nrr-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nrr-ca
  namespace: nrr-system
spec:
  isCA: true
  commonName: node-readiness-controller-ca
  secretName: nrr-ca
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: nrr-selfsigned-issuer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: nrr-ca-issuer
  namespace: nrr-system
spec:
  ca: {secretName: nrr-ca}
