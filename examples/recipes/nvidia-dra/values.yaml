# For the chart of NVIDIA's DRA driver.
kubeletPlugin:
  tolerations:
  - {operator: Exists, effect: NoSchedule}
