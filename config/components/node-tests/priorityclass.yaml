apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: node-readiness-retest
description: Tests on nodes that are in service. Any other pod preempts them.
# Cluster Autoscaler adds and keeps no node for a pod below -10.
value: -1000000
preemptionPolicy: Never
