# The account whose token the ServiceMonitor sends. OpenShift refuses a monitor that reads Prometheus' own.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nrr-metrics-scraper
  namespace: nrr-system
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: nrr-metrics-scraper
  namespace: nrr-system
  annotations:
    kubernetes.io/service-account.name: nrr-metrics-scraper
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nrr-metrics-scraper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nrr-metrics-reader}
subjects:
- {kind: ServiceAccount, name: nrr-metrics-scraper, namespace: nrr-system}
