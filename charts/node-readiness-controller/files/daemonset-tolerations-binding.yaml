# Generated from config/ by `make generate`. Do not edit.
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
  policyName: nrr-daemonset-tolerations
