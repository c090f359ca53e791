# Generated from config/ by `make generate`. Do not edit.
spec:
  groups:
  - name: node-readiness-controller
    rules:
    - alert: NodeReadinessNoLeader
      annotations:
        description: No taint is added or removed, so new nodes stay held. This also
          fires if Prometheus cannot scrape the controller.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnoleader
        summary: The Node Readiness Controller has no leader.
      expr: max by (cluster) (node_readiness_leader) == 0 or absent(node_readiness_leader)
      for: 5m
      labels:
        severity: critical
    - alert: NodeReadinessRuleNotReady
      annotations:
        description: Rule {{ $labels.rule }} cannot be evaluated, and may hold every
          new node. Its Ready condition gives the cause.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrulenotready
        summary: A node readiness rule is not Ready.
      expr: max by (cluster, rule) (node_readiness_rule_ready) == 0 unless max by
        (cluster, rule) (node_readiness_failed_nodes) > 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeReadinessNodesOverdue
      annotations:
        description: 'Nodes that have not passed rule {{ $labels.rule }} by its deadline:
          {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnodesoverdue
        summary: Nodes are past the deadline of a node readiness rule.
      expr: max by (cluster, rule) (node_readiness_unattended_nodes{cause="overdue"})
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: NodeReadinessNodesQuarantined
      annotations:
        description: 'Nodes that failed rule {{ $labels.rule }} too often, and are
          held until a recheck: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnodesquarantined
        summary: Nodes are in quarantine under a node readiness rule.
      expr: max by (cluster, rule) (node_readiness_unattended_nodes{cause="quarantine"})
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: NodeReadinessTestFailed
      annotations:
        description: 'Nodes that have failed test {{ $labels.check }} of rule {{ $labels.rule
          }}, and have no attempt left: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinesstestfailed
        summary: Nodes have failed the test of a node readiness rule.
      expr: max by (cluster, rule, check) (node_readiness_unattended_nodes{cause="failed_test"})
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: NodeReadinessRetestsStopped
      annotations:
        description: 'Idle nodes that are due for test {{ $labels.check }} of rule
          {{ $labels.rule }}, which has stopped running: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessretestsstopped
        summary: Idle nodes are no longer tested again.
      expr: sum by (cluster, rule, check) (max by (cluster, rule, check, state) (node_readiness_retest_nodes{waits_for="test"}))
        > 0 unless max by (cluster, rule, check) (node_readiness_test_running_nodes)
        > 0 unless max by (cluster, rule, check) (increase(node_readiness_test_runs_total{result=~"passed|failed"}[10m]))
        > 0
      for: 1h
      labels:
        severity: warning
    - alert: NodeReadinessRepairExhausted
      annotations:
        description: 'Nodes that still fail rule {{ $labels.rule }}, and have no step
          of repair left: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrepairexhausted
        summary: A node readiness rule could not repair nodes.
      expr: max by (cluster, rule) (node_readiness_repair_nodes{state="exhausted"})
        > 0
      for: 5m
      labels:
        severity: warning
    - alert: NodeReadinessRepairPaused
      annotations:
        description: More than a fifth of the nodes of rule {{ $labels.rule }} fail,
          so the cause is likely to be shared.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrepairpaused
        summary: So many nodes fail a node readiness rule that it repairs none.
      expr: max by (cluster, rule) (node_readiness_repair_paused) == 1 and max by
        (cluster, rule) (node_readiness_repair_nodes{state=~"reboot_due|replace_due"})
        > 0 unless max by (cluster, rule) (node_readiness_repair_nodes{state=~"reboot_requested|recovering|replace_requested"})
        > 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeReadinessRepairBlocked
      annotations:
        description: A node of rule {{ $labels.rule }} has waited {{ $value | humanizeDuration
          }} for its reboot or replacement to be requested.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrepairblocked
        summary: A failing node has waited six hours for its repair.
      expr: max by (cluster, rule) (node_readiness_repair_delay_seconds) > 6 * 3600
      for: 5m
      labels:
        severity: warning
    - alert: NodeReadinessReplacementPaused
      annotations:
        description: Rule {{ $labels.rule }} has used up its maxReplacements, and
          asks for no more.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessreplacementpaused
        summary: A node readiness rule has stopped replacing nodes that fail.
      expr: max by (cluster, rule) (node_readiness_replacements_left) == 0 unless
        max by (cluster, rule) (node_readiness_repair_nodes{state="replace_due"})
        == 0
      for: 15m
      labels:
        severity: warning
    - alert: NodeReadinessUnclaimedTaint
      annotations:
        description: 'Nodes that have the taint {{ $labels.taint }}, which no rule
          manages: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessunclaimedtaint
        summary: Nodes have a readiness taint that no rule will remove.
      expr: max by (cluster, taint) (node_readiness_unclaimed_nodes) > 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeReadinessMaxHeldReached
      annotations:
        description: 'Nodes that fail rule {{ $labels.rule }} but are not tainted,
          so they still get new pods: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessmaxheldreached
        summary: More nodes fail a node readiness rule than its limit allows it to
          taint.
      expr: max by (cluster, rule) (node_readiness_waiting_nodes) > 0
      for: 5m
      labels:
        severity: critical
    - alert: NodeReadinessNodeWritesFailing
      annotations:
        description: 'Nodes on which the taint of rule {{ $labels.rule }} cannot be
          added or removed: {{ $value }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessnodewritesfailing
        summary: The Node Readiness Controller cannot update nodes.
      expr: max by (cluster, rule) (node_readiness_failed_nodes) > 0
      for: 5m
      labels:
        severity: critical
    - alert: NodeReadinessRuleWritesFailing
      annotations:
        description: The status or the finalizer of a rule cannot be updated. The
          controller's log gives the cause.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessrulewritesfailing
        summary: The Node Readiness Controller cannot update rules.
      expr: max by (cluster) (rate(controller_runtime_reconcile_errors_total{controller="nodereadiness-controller"}[5m]))
        > 0
      for: 10m
      labels:
        severity: warning
    - alert: NodeReadinessBypassLeftOn
      annotations:
        description: 'Nodes on which rule {{ $labels.rule }} is not enforced: {{ $value
          }}.'
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessbypasslefton
        summary: A node readiness rule has been bypassed for two hours.
      expr: max by (cluster, rule) (node_readiness_bypassed_nodes) > 0
      for: 2h
      labels:
        severity: warning
    - alert: NodeReadinessDuplicateInstall
      annotations:
        description: They change the same nodes, and together they can exceed a rule's
          limit.
        runbook_url: https://github.com/nodereadinesscontroller/node-readiness-controller/blob/main/docs/runbook.md#nodereadinessduplicateinstall
        summary: More than one Node Readiness Controller is running as leader.
      expr: max by (cluster) (node_readiness_duplicate_installs) > 0 or sum by (cluster)
        (max by (cluster, instance) (node_readiness_leader)) > 1
      for: 10m
      labels:
        severity: warning
