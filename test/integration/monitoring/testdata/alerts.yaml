# Cases for `promtool test rules`. A check without exp_alerts expects silence.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
- name: a failover is neither no leader nor two
  interval: 1m
  input_series:
  - {series: 'node_readiness_leader{instance="a", job="a"}', values: 1x14 stale _x15}
  - {series: 'node_readiness_leader{instance="a", job="b"}', values: 1x14 stale _x15}
  - {series: 'node_readiness_leader{instance="b", job="a"}', values: 0x17 1x12}
  - {series: 'node_readiness_duplicate_installs{instance="b"}', values: 0x30}
  alert_rule_test:
  - {eval_time: 14m, alertname: NodeReadinessDuplicateInstall}
  - {eval_time: 17m, alertname: NodeReadinessNoLeader}
  - {eval_time: 30m, alertname: NodeReadinessNoLeader}

- name: no leader fires for a standby alone, and goes on when that is gone too
  interval: 1m
  input_series:
  - {series: 'node_readiness_leader{instance="a"}', values: 0x6 stale}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessNoLeader}
  - eval_time: 5m
    alertname: NodeReadinessNoLeader
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {description: "No taint is added or removed, so new nodes stay held. This also fires if Prometheus cannot scrape the controller."}
  - eval_time: 8m
    alertname: NodeReadinessNoLeader
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {description: "No taint is added or removed, so new nodes stay held. This also fires if Prometheus cannot scrape the controller."}

- name: a rule that is not Ready fires, unless failing writes explain it
  interval: 1m
  input_series:
  - {series: 'node_readiness_rule_ready{rule="bad"}', values: 0x11 1x3}
  - {series: 'node_readiness_failed_nodes{rule="bad"}', values: 0x15}
  - {series: 'node_readiness_rule_ready{rule="good"}', values: 1x15}
  - {series: 'node_readiness_rule_ready{rule="writes"}', values: 0x15}
  - {series: 'node_readiness_failed_nodes{rule="writes"}', values: 1x15}
  alert_rule_test:
  - {eval_time: 9m, alertname: NodeReadinessRuleNotReady}
  - eval_time: 10m
    alertname: NodeReadinessRuleNotReady
    exp_alerts:
    - exp_labels: {severity: warning, rule: bad}
      exp_annotations: {description: "Rule bad cannot be evaluated, and may hold every new node. Its Ready condition gives the cause."}
  - {eval_time: 13m, alertname: NodeReadinessRuleNotReady}

- name: rule writes that keep failing fire; one failure, or another program's, does not
  interval: 1m
  input_series:
  - {series: 'controller_runtime_reconcile_errors_total{cluster="bad", controller="nodereadiness-controller"}', values: 0+12x15}
  - {series: 'controller_runtime_reconcile_errors_total{cluster="once", controller="nodereadiness-controller"}', values: 0 1x14}
  - {series: 'controller_runtime_reconcile_errors_total{cluster="other", controller="node"}', values: 0+12x15}
  alert_rule_test:
  - {eval_time: 9m, alertname: NodeReadinessRuleWritesFailing}
  - eval_time: 12m
    alertname: NodeReadinessRuleWritesFailing
    exp_alerts:
    - exp_labels: {severity: warning, cluster: bad}
      exp_annotations: {description: "The status or the finalizer of a rule cannot be updated. The controller's log gives the cause."}

- name: another lease or a second leader is a duplicate; a leader in each cluster is not
  interval: 1m
  input_series:
  - {series: 'node_readiness_duplicate_installs{cluster="lease", instance="a"}', values: 1x10}
  - {series: 'node_readiness_leader{cluster="leaders", instance="a"}', values: 1x10}
  - {series: 'node_readiness_leader{cluster="leaders", instance="b"}', values: 1x10}
  - {series: 'node_readiness_leader{cluster="good", instance="c"}', values: 1x10}
  alert_rule_test:
  - {eval_time: 9m, alertname: NodeReadinessDuplicateInstall}
  - eval_time: 10m
    alertname: NodeReadinessDuplicateInstall
    exp_alerts:
    - exp_labels: {severity: warning, cluster: lease}
      exp_annotations: {description: "They change the same nodes, and together they can exceed a rule's limit."}
    - exp_labels: {severity: warning, cluster: leaders}
      exp_annotations: {description: "They change the same nodes, and together they can exceed a rule's limit."}

- name: NodeReadinessNodesOverdue waits, counts a replica that is scraped twice once, and resolves
  interval: 1m
  input_series:
  - {series: 'node_readiness_unattended_nodes{cause="overdue", rule="bad", job="a"}', values: 3x7 0x5}
  - {series: 'node_readiness_unattended_nodes{cause="overdue", rule="bad", job="b"}', values: 3x7 0x5}
  - {series: 'node_readiness_unattended_nodes{cause="overdue", rule="good", job="a"}', values: 0x13}
  - {series: 'node_readiness_unattended_nodes{cause="overdue", rule="brief", job="a"}', values: 1x3 0 1x3 0x5}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessNodesOverdue}
  - eval_time: 5m
    alertname: NodeReadinessNodesOverdue
    exp_alerts:
    - exp_labels: {severity: warning, rule: bad}
      exp_annotations: {description: "Nodes that have not passed rule bad by its deadline: 3."}
  - {eval_time: 9m, alertname: NodeReadinessNodesOverdue}

- name: NodeReadinessMaxHeldReached waits, counts a replica that is scraped twice once, and resolves
  interval: 1m
  input_series:
  - {series: 'node_readiness_waiting_nodes{rule="bad", job="a"}', values: 3x7 0x5}
  - {series: 'node_readiness_waiting_nodes{rule="bad", job="b"}', values: 3x7 0x5}
  - {series: 'node_readiness_waiting_nodes{rule="good", job="a"}', values: 0x13}
  - {series: 'node_readiness_waiting_nodes{rule="brief", job="a"}', values: 1x3 0 1x3 0x5}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessMaxHeldReached}
  - eval_time: 5m
    alertname: NodeReadinessMaxHeldReached
    exp_alerts:
    - exp_labels: {severity: critical, rule: bad}
      exp_annotations: {description: "Nodes that fail rule bad but are not tainted, so they still get new pods: 3."}
  - {eval_time: 9m, alertname: NodeReadinessMaxHeldReached}

- name: NodeReadinessNodeWritesFailing waits, counts a replica that is scraped twice once, and resolves
  interval: 1m
  input_series:
  - {series: 'node_readiness_failed_nodes{rule="bad", job="a"}', values: 3x7 0x5}
  - {series: 'node_readiness_failed_nodes{rule="bad", job="b"}', values: 3x7 0x5}
  - {series: 'node_readiness_failed_nodes{rule="good", job="a"}', values: 0x13}
  - {series: 'node_readiness_failed_nodes{rule="brief", job="a"}', values: 1x3 0 1x3 0x5}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessNodeWritesFailing}
  - eval_time: 5m
    alertname: NodeReadinessNodeWritesFailing
    exp_alerts:
    - exp_labels: {severity: critical, rule: bad}
      exp_annotations: {description: "Nodes on which the taint of rule bad cannot be added or removed: 3."}
  - {eval_time: 9m, alertname: NodeReadinessNodeWritesFailing}

- name: NodeReadinessBypassLeftOn waits, counts a replica that is scraped twice once, and resolves
  interval: 1m
  input_series:
  - {series: 'node_readiness_bypassed_nodes{rule="bad", job="a"}', values: 3x122 0x5}
  - {series: 'node_readiness_bypassed_nodes{rule="bad", job="b"}', values: 3x122 0x5}
  - {series: 'node_readiness_bypassed_nodes{rule="good", job="a"}', values: 0x128}
  - {series: 'node_readiness_bypassed_nodes{rule="brief", job="a"}', values: 1x118 0 1x3 0x5}
  alert_rule_test:
  - {eval_time: 119m, alertname: NodeReadinessBypassLeftOn}
  - eval_time: 120m
    alertname: NodeReadinessBypassLeftOn
    exp_alerts:
    - exp_labels: {severity: warning, rule: bad}
      exp_annotations: {description: "Nodes on which rule bad is not enforced: 3."}
  - {eval_time: 124m, alertname: NodeReadinessBypassLeftOn}

- name: a quarantine fires once for two scrapes, until the recheck
  interval: 1m
  input_series:
  - {series: 'node_readiness_unattended_nodes{cause="quarantine", rule="bad", job="a"}', values: 2x6 0x3}
  - {series: 'node_readiness_unattended_nodes{cause="quarantine", rule="bad", job="b"}', values: 2x6 0x3}
  - {series: 'node_readiness_unattended_nodes{cause="quarantine", rule="good"}', values: 0x10}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessNodesQuarantined}
  - eval_time: 5m
    alertname: NodeReadinessNodesQuarantined
    exp_alerts:
    - exp_labels: {severity: warning, rule: bad}
      exp_annotations: {description: "Nodes that failed rule bad too often, and are held until a recheck: 2."}
  - {eval_time: 8m, alertname: NodeReadinessNodesQuarantined}

- name: a failed test fires once for two scrapes, until the recheck; a node that is soon replaced does not
  interval: 1m
  input_series:
  - {series: 'node_readiness_unattended_nodes{cause="failed_test", rule="gpu", check="burn", job="a"}', values: 2x6 0x3}
  - {series: 'node_readiness_unattended_nodes{cause="failed_test", rule="gpu", check="burn", job="b"}', values: 2x6 0x3}
  - {series: 'node_readiness_unattended_nodes{cause="failed_test", rule="gpu", check="disk"}', values: 1x2 0x7}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessTestFailed}
  - eval_time: 5m
    alertname: NodeReadinessTestFailed
    exp_alerts:
    - exp_labels: {severity: warning, rule: gpu, check: burn}
      exp_annotations: {description: "Nodes that have failed test burn of rule gpu, and have no attempt left: 2."}
  - {eval_time: 8m, alertname: NodeReadinessTestFailed}

- name: a budget that stays used up fires; one that a new node soon gives back does not
  interval: 1m
  input_series:
  - {series: 'node_readiness_replacements_left{rule="bad-image"}', values: 3 2 1 0x17}
  - {series: 'node_readiness_replacements_left{rule="bad-machine"}', values: 1 0x9 1x9}
  alert_rule_test:
  - {eval_time: 17m, alertname: NodeReadinessReplacementPaused}
  - eval_time: 18m
    alertname: NodeReadinessReplacementPaused
    exp_alerts:
    - exp_labels: {severity: warning, rule: bad-image}
      exp_annotations: {description: "Rule bad-image has used up its maxReplacements, and asks for no more."}

- name: a taint that stays unclaimed fires; one whose label arrives late does not
  interval: 1m
  input_series:
  - {series: 'node_readiness_unclaimed_nodes{taint="readiness.k8s.io/old:NoSchedule"}', values: 3x11 stale}
  - {series: 'node_readiness_unclaimed_nodes{taint="readiness.k8s.io/late:NoSchedule"}', values: 1x3 stale}
  alert_rule_test:
  - {eval_time: 9m, alertname: NodeReadinessUnclaimedTaint}
  - eval_time: 10m
    alertname: NodeReadinessUnclaimedTaint
    exp_alerts:
    - exp_labels: {severity: warning, taint: "readiness.k8s.io/old:NoSchedule"}
      exp_annotations: {description: "Nodes that have the taint readiness.k8s.io/old:NoSchedule, which no rule manages: 3."}
  - {eval_time: 13m, alertname: NodeReadinessUnclaimedTaint}

- name: under a repair, a spent budget fires only when a node waits for it
  interval: 1m
  input_series:
  - {series: 'node_readiness_replacements_left{rule="wanted"}', values: 0x60}
  - {series: 'node_readiness_repair_nodes{rule="wanted", state="replace_due"}', values: 0x29 1x30}
  - {series: 'node_readiness_replacements_left{rule="enough"}', values: 0x60}
  - {series: 'node_readiness_repair_nodes{rule="enough", state="replace_due"}', values: 0x60}
  - {series: 'node_readiness_repair_nodes{rule="enough", state="reboot_due"}', values: 1x60}
  alert_rule_test:
  - {eval_time: 44m, alertname: NodeReadinessReplacementPaused}
  - eval_time: 45m
    alertname: NodeReadinessReplacementPaused
    exp_alerts:
    - exp_labels: {severity: warning, rule: wanted}
      exp_annotations: {description: "Rule wanted has used up its maxReplacements, and asks for no more."}

- name: retests that have stopped fire; busy or cordoned nodes, and a queue of long or short runs, do not
  interval: 1m
  input_series:
  - {series: 'node_readiness_retest_nodes{rule="stopped", check="burn", state="overdue", waits_for="test", job="a"}', values: 2x90}
  - {series: 'node_readiness_retest_nodes{rule="stopped", check="burn", state="overdue", waits_for="test", job="b"}', values: 2x90}
  - {series: 'node_readiness_retest_nodes{rule="stopped", check="burn", state="never_tested", waits_for="test"}', values: 1x90}
  - {series: 'node_readiness_test_running_nodes{rule="stopped", check="burn"}', values: 0x69 1x20}
  - {series: 'node_readiness_test_running_nodes{rule="stopped", check="disk"}', values: 1x90}
  - {series: 'node_readiness_test_runs_total{rule="stopped", check="burn", result="passed"}', values: 40x90}
  - {series: 'node_readiness_test_runs_total{rule="stopped", check="burn", result="requeued"}', values: 0+1x90}
  - {series: 'node_readiness_retest_nodes{rule="busy", check="burn", state="overdue", waits_for="work"}', values: 900x90}
  - {series: 'node_readiness_retest_nodes{rule="busy", check="burn", state="overdue", waits_for="other"}', values: 3x90}
  - {series: 'node_readiness_retest_nodes{rule="busy", check="burn", state="overdue", waits_for="test"}', values: 0x90}
  - {series: 'node_readiness_retest_nodes{rule="long", check="burn", state="never_tested", waits_for="test"}', values: 5000x90}
  - {series: 'node_readiness_test_running_nodes{rule="long", check="burn"}', values: 25x90}
  - {series: 'node_readiness_test_runs_total{rule="long", check="burn", result="passed"}', values: 0x90}
  - {series: 'node_readiness_retest_nodes{rule="short", check="burn", state="overdue", waits_for="test"}', values: 5000-5x90}
  - {series: 'node_readiness_test_running_nodes{rule="short", check="burn"}', values: 0x90}
  - {series: 'node_readiness_test_runs_total{rule="short", check="burn", result="passed"}', values: 0+5x90}
  alert_rule_test:
  - {eval_time: 59m, alertname: NodeReadinessRetestsStopped}
  - eval_time: 65m
    alertname: NodeReadinessRetestsStopped
    exp_alerts:
    - exp_labels: {severity: warning, rule: stopped, check: burn}
      exp_annotations: {description: "Idle nodes that are due for test burn of rule stopped, which has stopped running: 3."}
  - {eval_time: 70m, alertname: NodeReadinessRetestsStopped}

- name: a node with no step left fires; one that is still in repair does not
  interval: 1m
  input_series:
  - {series: 'node_readiness_repair_nodes{rule="bad", state="exhausted", job="a"}', values: 2x6 0x3}
  - {series: 'node_readiness_repair_nodes{rule="bad", state="exhausted", job="b"}', values: 2x6 0x3}
  - {series: 'node_readiness_repair_nodes{rule="good", state="exhausted"}', values: 0x10}
  - {series: 'node_readiness_repair_nodes{rule="good", state="replace_requested"}', values: 1x10}
  alert_rule_test:
  - {eval_time: 4m, alertname: NodeReadinessRepairExhausted}
  - eval_time: 5m
    alertname: NodeReadinessRepairExhausted
    exp_alerts:
    - exp_labels: {severity: warning, rule: bad}
      exp_annotations: {description: "Nodes that still fail rule bad, and have no step of repair left: 2."}
  - {eval_time: 8m, alertname: NodeReadinessRepairExhausted}

- name: a pause that delays a step fires; one that delays none, or that a returning node ends, does not
  interval: 1m
  input_series:
  - {series: 'node_readiness_repair_paused{rule="shared"}', values: 1x24 0x5}
  - {series: 'node_readiness_repair_nodes{rule="shared", state="reboot_due"}', values: 0x9 30x20}
  - {series: 'node_readiness_repair_nodes{rule="shared", state="recovering"}', values: 0x30}
  - {series: 'node_readiness_repair_paused{rule="small"}', values: 1x24 0x5}
  - {series: 'node_readiness_repair_nodes{rule="small", state="reboot_due"}', values: 1x24 0x5}
  - {series: 'node_readiness_repair_nodes{rule="small", state="recovering"}', values: 1x24 0x5}
  alert_rule_test:
  - {eval_time: 19m, alertname: NodeReadinessRepairPaused}
  - eval_time: 20m
    alertname: NodeReadinessRepairPaused
    exp_alerts:
    - exp_labels: {severity: warning, rule: shared}
      exp_annotations: {description: "More than a fifth of the nodes of rule shared fail, so the cause is likely to be shared."}
  - {eval_time: 25m, alertname: NodeReadinessRepairPaused}

- name: one node that waits for hours fires; many that each wait a little do not
  interval: 1m
  input_series:
  - {series: 'node_readiness_repair_delay_seconds{rule="vetoed"}', values: 0+60x370 0x9}
  - {series: 'node_readiness_repair_delay_seconds{rule="large"}', values: 0+60x189 0+60x190}
  - {series: 'node_readiness_repair_nodes{rule="large", state="reboot_due"}', values: 4x380}
  alert_rule_test:
  - {eval_time: 365m, alertname: NodeReadinessRepairBlocked}
  - eval_time: 366m
    alertname: NodeReadinessRepairBlocked
    exp_alerts:
    - exp_labels: {severity: warning, rule: vetoed}
      exp_annotations: {description: "A node of rule vetoed has waited 6h 6m 0s for its reboot or replacement to be requested."}
  - {eval_time: 372m, alertname: NodeReadinessRepairBlocked}
