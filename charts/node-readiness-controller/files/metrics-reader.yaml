# Generated from config/ by `make generate`. Do not edit.
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
