apiVersion: v1
kind: Namespace
metadata:
  name: node-tests
  labels:
    # Whoever may write a PodTemplate here can run it on every new node. Relax this only for a test that needs the host.
    pod-security.kubernetes.io/enforce: baseline
