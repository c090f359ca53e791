# For the chart falco.
tolerations:
- {operator: Exists, effect: NoSchedule}
