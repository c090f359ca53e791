# Generated from config/ by `make generate`. Do not edit.
spec:
  endpoints:
  - interval: 30s
    path: /metrics
    port: http
  selector:
    matchLabels:
      app.kubernetes.io/name: nrrcontroller
      control-plane: controller-manager
