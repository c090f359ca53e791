resources:
- ../../../../config/overlays/tls
components:
- ../../../../config/components/monitoring-tls
