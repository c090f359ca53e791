package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
)

// gauges are read from the counts. Only the leader has any for rules, so a sum
// over replicas counts each node once.
type gauges Options

type emitter chan<- prometheus.Metric

func (e emitter) emit(d *Definition, value int, labels ...string) {
	e <- prometheus.MustNewConstMetric(d.desc(), prometheus.GaugeValue, float64(value), labels...)
}

// Describe is empty, which tells the registry that the set of metrics varies.
func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	e, leading := emitter(out), g.Leading()
	var summaries []counts.Summary
	if leading {
		summaries = g.Counts.Summaries()
	}
	e.emit(leader, one(leading))
	e.emit(rulesTotal, len(summaries))
	for _, summary := range summaries {
		// Counts that rise from 0 after each start would look like nodes being released.
		if !g.Complete(summary.Rule) {
			continue
		}
		e.emit(matchedNodes, summary.Counts.Matched, summary.Rule.Name)
		if !summary.Rule.Spec.DryRun {
			g.collectRule(e, summary)
		}
	}
	if leading {
		collectModes(e, summaries)
	}
}

func collectModes(e emitter, summaries []counts.Summary) {
	modes := []v1alpha1.EnforcementMode{v1alpha1.EnforcementModeBootstrapOnly, v1alpha1.EnforcementModeContinuous}
	for _, mode := range modes {
		for _, dryRun := range []bool{false, true} {
			rules := 0
			for _, s := range summaries {
				rules += one(!s.Rule.Deleting && s.Rule.Spec.EnforcementMode == mode && s.Rule.Spec.DryRun == dryRun)
			}
			e.emit(rulesByMode, rules, string(mode), strconv.FormatBool(dryRun))
		}
	}
}

func collectUnattended(e emitter, summary counts.Summary, trouble counts.Trouble) {
	nodes := summary.Counts.Gauges.Unattended[trouble]
	e.emit(unattendedNodes, nodes, summary.Rule.Name, string(trouble.Cause), trouble.Check)
}

func (g gauges) collectRule(e emitter, summary counts.Summary) {
	rule, sums := summary.Rule, summary.Counts
	e.emit(ruleNodes, sums.Held, rule.Name, "held")
	e.emit(ruleNodes, sums.Matched-sums.Held, rule.Name, "released")
	e.emit(overdueNodes, sums.Overdue, rule.Name)
	e.emit(quarantinedNodes, sums.Quarantined, rule.Name)
	e.emit(waitingNodes, sums.Spared, rule.Name)
	e.emit(failedNodes, sums.Failed, rule.Name)
	e.emit(bypassedNodes, sums.Bypassed, rule.Name)
	collectUnattended(e, summary, counts.Trouble{Cause: counts.TroubleOverdue})
	collectUnattended(e, summary, counts.Trouble{Cause: counts.TroubleQuarantine})

	for _, requirement := range counts.Requirements(rule) {
		condition := ""
		if requirement.Kind == v1alpha1.RequirementCondition {
			condition = requirement.Name
		}
		e.emit(blockedNodes, sums.Blocked[requirement], rule.Name, lower(requirement.Kind), requirement.Name, condition)
	}
	for _, check := range rule.Spec.Checks {
		if check.Test != nil {
			collectTest(e, summary, check)
		}
	}
	g.collectRepair(e, summary)
	for cause, seconds := range g.Counts.HeldSeconds(rule, time.Now()) {
		e <- prometheus.MustNewConstMetric(heldSeconds.desc(), prometheus.CounterValue, seconds,
			rule.Name, string(cause.Kind), cause.Name)
	}
	if g.NodeStates {
		bootstrapping := sums.Held * one(rule.BootstrapOnly())
		e.emit(nodesByState, sums.Matched-sums.Held, rule.Name, "ready")
		e.emit(nodesByState, sums.Held-bootstrapping, rule.Name, "not_ready")
		e.emit(nodesByState, bootstrapping, rule.Name, "bootstrapping")
	}
}
