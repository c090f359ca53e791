package metrics

import "github.com/prometheus/client_golang/prometheus"

// Type is a Prometheus metric type.
type Type string

// The types in use.
const (
	Counter   Type = "counter"
	Gauge     Type = "gauge"
	Histogram Type = "histogram"
	Summary   Type = "summary"
)

// Definition is the one source of a metric and of its line in the reference.
type Definition struct {
	Name   string
	Type   Type
	Labels []string
	Help   string
}

// Definitions lists every metric.
var Definitions []*Definition

func define(name string, kind Type, help string, labels ...string) *Definition {
	d := &Definition{"node_readiness_" + name, kind, labels, help}
	Definitions = append(Definitions, d)
	return d
}

var (
	rulesTotal = define("rules_total", Gauge,
		"Rules that this replica runs, including dry runs. 0 unless it is the leader.")
	ruleReady = define("rule_ready", Gauge, "1 while the rule's Ready condition is True, else 0.", "rule")
	ruleNodes = define("rule_nodes", Gauge,
		"Selected nodes by state: held, or released (not held). Dry-run rules are left out.", "rule", "state")

	nodesByState = define("nodes_by_state", Gauge,
		"Selected nodes by state: ready, not_ready (held by a continuous rule) or bootstrapping. "+
			"Only with --enable-node-state-metrics.", "rule", "state")
	blockedNodes = define("blocked_nodes", Gauge,
		"Held nodes that do not pass a condition or check. The kind is condition or check. "+
			"The label condition repeats the name of a condition, and is empty for a check.",
		"rule", "kind", "name", "condition")
	heldSeconds = define("held_seconds_total", Counter,
		"Node-seconds for which the rule has held nodes. It grows while a hold lasts. Each second has one cause: "+
			"Quarantine, Condition, Check, FailedTest, Test, ReleaseAfter or Unknown. The name is the condition's or check's.",
		"rule", "cause", "name")
	overdueNodes = define("overdue_nodes", Gauge,
		"Nodes that were held past the rule's deadline, and have not passed since.", "rule")
	waitingNodes = define("waiting_nodes", Gauge,
		"Nodes that are failing but not tainted, because maxHeld or the default limit is reached. "+
			"Those that only wait for their turn to be tested are left out.", "rule")
	failedNodes   = define("failed_nodes", Gauge, "Nodes that the controller cannot update.", "rule")
	bypassedNodes = define("bypassed_nodes", Gauge, "Selected nodes that are bypassed, or whose rule is.", "rule")

	rulesByMode  = define("rules", Gauge, "Rules that are not being deleted.", "enforcement_mode", "dry_run")
	matchedNodes = define("rule_matched_nodes", Gauge, "Nodes that the rule selects, in dry run too.", "rule")

	quarantinedNodes = define("quarantined_nodes", Gauge,
		"Selected nodes that failed too often, and count as failing until a recheck.", "rule")
	unattendedNodes = define("unattended_nodes", Gauge,
		"Nodes that need a person, by cause: overdue, quarantine or failed_test, which has the check. "+
			"Nodes that a rule repairs are left out, and so are those that only stay as a partner.", "rule", "cause", "check")
	unclaimedNodes = define("unclaimed_nodes", Gauge,
		"Nodes with a readiness taint that no rule will remove. A taint has no series while the count is 0.", "taint")

	taintOperations = define("taint_operations_total", Counter,
		"Taint changes, by operation: add or remove.", "rule", "operation")
	failures = define("failures_total", Counter,
		"Failed attempts, by reason: EvaluationError, AddTaintError or RemoveTaintError.", "rule", "reason")
	conditionFailures = define("condition_failures_total", Counter,
		"Evaluations in which a node did not meet a condition.", "rule", "condition")
	bootstraps = define("bootstrap_completed_total", Counter, "Bootstraps marked complete.", "rule")

	reboots          = define("reboots_total", Counter, "Requests to reboot a node.", "rule")
	replacements     = define("replacements_total", Counter, "Requests to replace a node.", "rule")
	replacementsLeft = define("replacements_left", Gauge,
		"Replacements that a rule may still ask for. At 0 it is paused.", "rule")

	bootstrapDuration = define("bootstrap_duration_seconds", Histogram,
		"Time to a completed bootstrap: from the creation or reboot of a joining node, else from the start of the hold.", "rule")
	latency = define("reconciliation_latency_seconds", Histogram,
		"Time from seeing a change to having updated the taint, by operation: add_taint or remove_taint.", "rule", "operation")
	enforcementLatency = define("enforcement_latency_seconds", Histogram,
		"The same as reconciliation_latency_seconds, by operation: add or remove.", "rule", "operation")
	evaluationDuration = define("evaluation_duration_seconds", Histogram,
		"Time to evaluate a node that the rule selects, for all rules together.", "rule")
	lastReconciliation = define("rule_last_reconciliation_timestamp_seconds", Gauge,
		"When the rule's status was last checked. It does not advance while nothing changes.", "rule")

	leader            = define("leader", Gauge, "1 on the leader, 0 on other replicas.")
	duplicateInstalls = define("duplicate_installs", Gauge,
		"Other running installations of this controller, found by their leases.")
	eventsDropped = define("events_dropped_total", Counter,
		"Events dropped, because the queue was full or the API server refused them.")
	buildInfo = define("build_info", Gauge, "Always 1.", "version")
)

func (d *Definition) desc() *prometheus.Desc {
	return prometheus.NewDesc(d.Name, d.Help, d.Labels, nil)
}

func (d *Definition) counter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: d.Name, Help: d.Help}, d.Labels)
}

func (d *Definition) gauge() *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: d.Name, Help: d.Help}, d.Labels)
}

func (d *Definition) histogram(buckets ...float64) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: d.Name, Help: d.Help, Buckets: buckets}, d.Labels)
}
