certManager:
  issuer: {name: selfsigned-issuer}
  metricsCertificate: {name: metrics-certs}
  webhookCertificate: {name: serving-cert}
validatingWebhook: {name: validating-webhook-configuration}
