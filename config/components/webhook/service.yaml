apiVersion: v1
kind: Service
metadata:
  name: nrr-webhook-service
  namespace: nrr-system
  labels:
    app.kubernetes.io/name: nrrcontroller
spec:
  selector:
    app.kubernetes.io/name: nrrcontroller
    control-plane: controller-manager
  ports:
  - {name: webhook, port: 443, targetPort: webhook-server}
