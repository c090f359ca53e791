# The monitoring component, for metrics over TLS. List it after the tls component, in place of monitoring.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- scraper.yaml
components:
- ../monitoring
patches:
- target: {kind: ServiceMonitor, name: nrr-metrics-monitor}
  patch: |
    - {op: replace, path: /spec/endpoints/0/port, value: https}
    - {op: add, path: /spec/endpoints/0/scheme, value: https}
    - op: add
      path: /spec/endpoints/0/authorization
      value:
        credentials: {name: nrr-metrics-scraper, key: token}
    - op: add
      path: /spec/endpoints/0/tlsConfig
      value:
        serverName: nrr-metrics-service.nrr-system.svc
        ca:
          secret: {name: metrics-server-cert, key: ca.crt}
