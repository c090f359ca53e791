# For kured's Helm chart.
configuration:
  period: 1m # By default it looks for the file once an hour.
# A node that is to be rebooted has the rule's taint.
tolerations:
- {operator: Exists, effect: NoSchedule}
