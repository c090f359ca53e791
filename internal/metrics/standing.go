package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/tally"
)

// standing reads gauges from the tally. Only the leader has any for rules, so a sum
// over replicas counts each node once.
type standing Options

type emitter chan<- prometheus.Metric

func (e emitter) emit(d *Definition, value int, labels ...string) {
	e <- prometheus.MustNewConstMetric(d.desc(), prometheus.GaugeValue, float64(value), labels...)
}

// Describe is empty, which tells the registry that the set of metrics varies.
func (standing) Describe(chan<- *prometheus.Desc) {}

func (s standing) Collect(out chan<- prometheus.Metric) {
	e, leading := emitter(out), s.Leading()
	var summaries []tally.Summary
	if leading {
		summaries = s.Tally.Summaries()
	}
	e.emit(leader, one(leading))
	e.emit(rulesTotal, len(summaries))
	for _, summary := range summaries {
		// Counts that rise from 0 after each start would look like nodes being released.
		if summary.Whole && !summary.Rule.Spec.DryRun {
			s.collectRule(e, summary)
		}
	}
}

func (s standing) collectRule(e emitter, summary tally.Summary) {
	rule, counts := summary.Rule, summary.Counts
	e.emit(ruleNodes, counts.Held, rule.Name, "held")
	e.emit(ruleNodes, counts.Matched-counts.Held, rule.Name, "released")
	e.emit(overdueNodes, counts.Overdue, rule.Name)
	e.emit(waitingNodes, counts.Waiting, rule.Name)
	e.emit(failedNodes, counts.Failed, rule.Name)
	e.emit(bypassedNodes, counts.Bypassed, rule.Name)

	// A rule stored under a laxer schema may name a condition twice, and one doubled series fails the whole scrape.
	seen := map[string]bool{}
	for _, condition := range rule.Spec.Conditions {
		if !seen[condition.Type] {
			e.emit(blockedNodes, counts.Blocked[tally.Requirement{Kind: v1alpha1.RequirementCondition, Name: condition.Type}], rule.Name, "condition", condition.Type)
		}
		seen[condition.Type] = true
	}
	for _, check := range rule.Spec.Checks {
		e.emit(blockedNodes, counts.Blocked[tally.Requirement{Kind: v1alpha1.RequirementCheck, Name: check.Name}], rule.Name, "check", check.Name)
	}
	if s.NodeStates {
		bootstrapping := counts.Held * one(rule.BootstrapOnly())
		e.emit(nodesByState, counts.Matched-counts.Held, rule.Name, "ready")
		e.emit(nodesByState, counts.Held-bootstrapping, rule.Name, "not_ready")
		e.emit(nodesByState, bootstrapping, rule.Name, "bootstrapping")
	}
}
