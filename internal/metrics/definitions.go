package metrics

import "github.com/prometheus/client_golang/prometheus"

// Type is a Prometheus metric type.
type Type string

// The types in use.
const (
	Counter   Type = "counter"
	Gauge     Type = "gauge"
	Histogram Type = "histogram"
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
	rulesTotal = define("rules_total", Gauge, "Rules that this replica enforces or previews. 0 on a standby.")
	ruleReady  = define("rule_ready", Gauge, "1 while the rule's Ready condition is True, else 0.", "rule")
	ruleNodes  = define("rule_nodes", Gauge, "Selected nodes by state: held or released. Dry-run rules are left out.", "rule", "state")

	nodesByState = define("nodes_by_state", Gauge,
		"Selected nodes by state: ready, not_ready (held by a continuous rule) or bootstrapping. Only with --enable-node-state-metrics.", "rule", "state")
	blockedNodes = define("blocked_nodes", Gauge,
		"Held nodes on which a requirement is unmet. The kind is condition or check. "+
			"The label condition repeats the name of a condition, and is empty for a check.",
		"rule", "kind", "name", "condition")
	overdueNodes  = define("overdue_nodes", Gauge, "Nodes that were held past the rule's deadline, and have not passed since.", "rule")
	waitingNodes  = define("waiting_nodes", Gauge, "Nodes that fail, and are not tainted because maxHeld has no room.", "rule")
	failedNodes   = define("failed_nodes", Gauge, "Nodes that cannot be written.", "rule")
	bypassedNodes = define("bypassed_nodes", Gauge, "Selected nodes under their own or the rule's bypass.", "rule")

	rulesByMode  = define("rules", Gauge, "Rules that are not being deleted.", "enforcement_mode", "dry_run")
	matchedNodes = define("rule_matched_nodes", Gauge, "Nodes that the rule selects, in dry run too.", "rule")

	quarantinedNodes = define("quarantined_nodes", Gauge,
		"Selected nodes that failed too often, and count as failing until a recheck.", "rule")
	unclaimedNodes = define("unclaimed_nodes", Gauge,
		"Nodes with a readiness taint that no rule will lift. A taint has a series only while there are some.", "taint")

	taintOperations   = define("taint_operations_total", Counter, "Taints written, by operation: add or remove.", "rule", "operation")
	failures          = define("failures_total", Counter, "Failed attempts, by reason: EvaluationError, AddTaintError or RemoveTaintError.", "rule", "reason")
	conditionFailures = define("condition_failures_total", Counter, "Decisions that found a condition unmet.", "rule", "condition")
	bootstraps        = define("bootstrap_completed_total", Counter, "Bootstraps marked complete.", "rule")

	replacements     = define("replacements_total", Counter, "Requests for a new node in place of a bad one.", "rule")
	replacementsLeft = define("replacements_left", Gauge,
		"Replacements that a rule with the deadline action Replace may still ask for. At 0 it is paused.", "rule")

	bootstrapDuration = define("bootstrap_duration_seconds", Histogram,
		"Time to a completed bootstrap: from the creation or reboot of a joining node, else from the start of the hold.", "rule")
	latency = define("reconciliation_latency_seconds", Histogram,
		"Time from seeing a change to having written the taint, by operation: add_taint or remove_taint.", "rule", "operation")
	enforcementLatency = define("enforcement_latency_seconds", Histogram,
		"The same as reconciliation_latency_seconds, by operation: add or remove.", "rule", "operation")
	evaluationDuration = define("evaluation_duration_seconds", Histogram, "Time to decide about a node that the rule selects, for all rules together.", "rule")
	lastReconciliation = define("rule_last_reconciliation_timestamp_seconds", Gauge,
		"When the rule's status was last checked. It stands still while nothing changes.", "rule")

	leader            = define("leader", Gauge, "1 on the replica that acts, 0 on a standby.")
	duplicateInstalls = define("duplicate_installs", Gauge, "Live leases of this controller in other namespaces.")
	eventsDropped     = define("events_dropped_total", Counter, "Events given up, as the queue was full or the API server refused them.")
	buildInfo         = define("build_info", Gauge, "Always 1.", "version")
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
