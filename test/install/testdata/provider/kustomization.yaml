resources:
- ../../../../config/crd
labels:
- pairs: {app.kubernetes.io/managed-by: my-platform}
