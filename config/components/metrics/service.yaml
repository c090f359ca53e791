apiVersion: v1
kind: Service
metadata:
  name: nrr-metrics-service
  namespace: nrr-system
  labels:
    app.kubernetes.io/name: nrrcontroller
    control-plane: controller-manager
spec:
  selector:
    app.kubernetes.io/name: nrrcontroller
    control-plane: controller-manager
  # Only the port that the pods name gets endpoints.
  ports:
  - {name: http, port: 8080, targetPort: http}
  - {name: https, port: 8443, targetPort: https}
