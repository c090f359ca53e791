apiVersion: v1
kind: Namespace
metadata:
  name: nrr-system
  labels:
    control-plane: controller-manager
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
