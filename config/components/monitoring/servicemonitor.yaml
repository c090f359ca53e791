apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: nrr-metrics-monitor
  namespace: nrr-system
  labels:
    app.kubernetes.io/name: nrrcontroller
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nrrcontroller
      control-plane: controller-manager
  endpoints:
  - port: http
    path: /metrics
    interval: 30s
