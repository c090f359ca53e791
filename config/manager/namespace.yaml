apiVersion: v1
kind: Namespace
metadata:
  name: nrr-system
  labels:
    control-plane: controller-manager
    # Not enforce: an existing namespace may hold reporters that need the host.
    pod-security.kubernetes.io/warn: restricted
