# Gauges go through max, so that a replica which is scraped twice counts once, and so
# that no alert names a pod. The label cluster is kept where a central store adds it.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nrr-alerts
  namespace: nrr-system
  labels:
    app.kubernetes.io/name: nrrcontroller
spec:
  groups:
  - name: node-readiness-controller
    rules:
    - alert: NodeReadinessNoLeader
      expr: max by (cluster) (node_readiness_leader) == 0 or absent(node_readiness_leader)
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: The Node Readiness Controller has no leader.
        description: No taint is added or removed, so new nodes stay held. This also fires if Prometheus cannot scrape the controller.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnoleader
    - alert: NodeReadinessRuleNotReady
      # Failing writes make a rule not Ready too, and have an alert of their own.
      expr: >-
        max by (cluster, rule) (node_readiness_rule_ready) == 0
        unless max by (cluster, rule) (node_readiness_failed_nodes) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: A node readiness rule is not Ready.
        description: Rule {{ $labels.rule }} cannot be evaluated, and may hold every new node. Its Ready condition gives the cause.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrulenotready
    - alert: NodeReadinessNodesOverdue
      expr: max by (cluster, rule) (node_readiness_overdue_nodes) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Nodes are past the deadline of a node readiness rule.
        description: "Nodes that have not passed rule {{ $labels.rule }} by its deadline: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnodesoverdue
    - alert: NodeReadinessNodesQuarantined
      expr: max by (cluster, rule) (node_readiness_quarantined_nodes) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Nodes are in quarantine under a node readiness rule.
        description: "Nodes that failed rule {{ $labels.rule }} too often, and are held until a recheck: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnodesquarantined
    - alert: NodeReadinessTestFailed
      expr: max by (cluster, rule, check) (node_readiness_test_failed_nodes) > 0
      for: 5m
      labels:
        severity: warning
      annotations:
        summary: Nodes have failed the test of a node readiness rule.
        description: "Nodes that have failed test {{ $labels.check }} of rule {{ $labels.rule }}, and have no attempt left: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinesstestfailed
    - alert: NodeReadinessReplacementPaused
      expr: max by (cluster, rule) (node_readiness_replacements_left) == 0
      for: 15m
      labels:
        severity: warning
      annotations:
        summary: A node readiness rule has stopped replacing new nodes that fail.
        description: "Rule {{ $labels.rule }} has used up its maxReplacements, and asks for no more."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessreplacementpaused
    - alert: NodeReadinessUnclaimedTaint
      expr: max by (cluster, taint) (node_readiness_unclaimed_nodes) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: Nodes have a readiness taint that no rule will remove.
        description: "Nodes that have the taint {{ $labels.taint }}, which no rule manages: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessunclaimedtaint
    - alert: NodeReadinessMaxHeldReached
      expr: max by (cluster, rule) (node_readiness_waiting_nodes) > 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: More nodes fail a node readiness rule than its limit allows it to taint.
        description: "Nodes that fail rule {{ $labels.rule }} but are not tainted, so they still get new pods: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessmaxheldreached
    - alert: NodeReadinessNodeWritesFailing
      expr: max by (cluster, rule) (node_readiness_failed_nodes) > 0
      for: 5m
      labels:
        severity: critical
      annotations:
        summary: The Node Readiness Controller cannot update nodes.
        description: "Nodes on which the taint of rule {{ $labels.rule }} cannot be added or removed: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnodewritesfailing
    - alert: NodeReadinessRuleWritesFailing
      expr: max by (cluster) (rate(controller_runtime_reconcile_errors_total{controller="nodereadiness-controller"}[5m])) > 0
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: The Node Readiness Controller cannot update rules.
        description: The status or the finalizer of a rule cannot be updated. The controller's log gives the cause.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrulewritesfailing
    - alert: NodeReadinessBypassLeftOn
      expr: max by (cluster, rule) (node_readiness_bypassed_nodes) > 0
      for: 2h
      labels:
        severity: warning
      annotations:
        summary: A node readiness rule has been bypassed for two hours.
        description: "Nodes on which rule {{ $labels.rule }} is not enforced: {{ $value }}."
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessbypasslefton
    - alert: NodeReadinessDuplicateInstall
      # A replica without leader election holds no lease, and shows only as a second leader.
      expr: >-
        max by (cluster) (node_readiness_duplicate_installs) > 0
        or sum by (cluster) (max by (cluster, instance) (node_readiness_leader)) > 1
      for: 10m
      labels:
        severity: warning
      annotations:
        summary: More than one Node Readiness Controller is running as leader.
        description: They change the same nodes, and together they can exceed maxHeld.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessduplicateinstall
