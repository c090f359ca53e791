# Scraping, alerts and a dashboard. Needs the Prometheus Operator's CRDs and the
# metrics component. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- servicemonitor.yaml
- prometheusrule.yaml
configMapGenerator:
- name: nrr-dashboard
  namespace: nrr-system
  files:
  # Grafana's sidecar puts all dashboards in one folder, so the name must be our own.
  - node-readiness.json=dashboard.json
  options:
    disableNameSuffixHash: true
    labels:
      app.kubernetes.io/name: nrrcontroller
      grafana_dashboard: "1"
