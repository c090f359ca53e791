# Generated from config/ by `make generate`. Do not edit.
spec:
  commonName: node-readiness-controller-ca
  duration: 87600h
  isCA: true
  issuerRef:
    kind: Issuer
    name: nrr-selfsigned-issuer
  privateKey:
    rotationPolicy: Never
  secretName: nrr-ca
