// Package metrics owns the controller's Prometheus metrics. No series names a node,
// and a rule's series go when the rule does.
package metrics

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// Metrics counts what happens. How things stand is read from the counts at each scrape.
type Metrics struct {
	// EventsDropped and DuplicateInstalls are for their owners to set.
	EventsDropped     prometheus.Counter
	DuplicateInstalls prometheus.Gauge
	// Unclaimed must be told of every stored decision.
	Unclaimed *Unclaimed

	taintOperations, failures, conditionFailures, bootstraps *prometheus.CounterVec
	bootstrapDuration, latency, evaluationDuration           *prometheus.HistogramVec
	replacements, reboots                                    *prometheus.CounterVec
	ruleReady, lastReconciliation, replacementsLeft          *prometheus.GaugeVec
	tests                                                    testMetrics
	startup                                                  startupMetrics
	enforcementLatency                                       *prometheus.HistogramVec

	// mu keeps a decision in flight from bringing back the series of a deleted rule.
	mu    sync.RWMutex
	rules map[string]*gate.Rule
}

// Options say where the gauges come from.
type Options struct {
	Counts *counts.Store
	// Complete says that a rule's counts cover every node, if for some under an earlier version of it.
	Complete   func(*gate.Rule) bool
	Leading    func() bool
	NodeStates bool
}

var latencyBuckets = []float64{0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300}

// New registers all metrics.
func New(registry prometheus.Registerer, options Options) (*Metrics, error) {
	m := &Metrics{
		EventsDropped:     eventsDropped.counter().WithLabelValues(),
		DuplicateInstalls: duplicateInstalls.gauge().WithLabelValues(),
		taintOperations:   taintOperations.counter(), failures: failures.counter(),
		conditionFailures: conditionFailures.counter(), bootstraps: bootstraps.counter(),
		bootstrapDuration:  bootstrapDuration.histogram(1, 5, 10, 30, 60, 120, 300, 600, 1200),
		latency:            latency.histogram(latencyBuckets...),
		enforcementLatency: enforcementLatency.histogram(latencyBuckets...),
		evaluationDuration: evaluationDuration.histogram(prometheus.DefBuckets...),
		ruleReady:          ruleReady.gauge(), lastReconciliation: lastReconciliation.gauge(),
		replacements: replacements.counter(), reboots: reboots.counter(), replacementsLeft: replacementsLeft.gauge(),
	}
	m.tests, m.startup = newTestMetrics(), newStartupMetrics()
	m.Unclaimed = &Unclaimed{leading: options.Leading, byNode: map[string][]record.TaintID{}}
	build := buildInfo.gauge().WithLabelValues(version.String())
	build.Set(1)
	err := errors.Join(registry.Register(build), registry.Register(m.EventsDropped),
		registry.Register(m.DuplicateInstalls), registry.Register(m.Unclaimed), registry.Register(gauges(options)))
	for _, vec := range append(m.perRule(), m.tests.vectors()...) {
		err = errors.Join(err, registry.Register(vec))
	}
	return m, err
}

func (m *Metrics) perRule() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{
		m.taintOperations.MetricVec, m.failures.MetricVec, m.conditionFailures.MetricVec, m.bootstraps.MetricVec,
		m.bootstrapDuration.MetricVec, m.latency.MetricVec, m.evaluationDuration.MetricVec, m.ruleReady.MetricVec,
		m.lastReconciliation.MetricVec, m.replacements.MetricVec, m.reboots.MetricVec, m.replacementsLeft.MetricVec,
		m.enforcementLatency.MetricVec, m.startup.duration.MetricVec, m.startup.requirement.MetricVec,
	}
}

// SetRules says which rules exist. Their counters start at 0, so that rate() sees the first step.
func (m *Metrics) SetRules(rules []*gate.Rule) {
	m.mu.Lock()
	defer m.mu.Unlock()
	byName := make(map[string]*gate.Rule, len(rules))
	for _, rule := range rules {
		byName[rule.Name] = rule
		m.tests.startSeries(rule)
		m.startup.startSeries(rule)
		for _, operation := range operations {
			m.taintOperations.WithLabelValues(rule.Name, operation)
			m.latency.WithLabelValues(rule.Name, operation+"_taint")
			m.enforcementLatency.WithLabelValues(rule.Name, operation)
		}
		for _, reason := range failureReasons {
			m.failures.WithLabelValues(rule.Name, reason)
		}
		if rule.Replaces() {
			m.replacements.WithLabelValues(rule.Name)
		}
		if rule.Spec.Repair != nil {
			m.reboots.WithLabelValues(rule.Name)
		}
		if rule.BootstrapOnly() {
			m.bootstraps.WithLabelValues(rule.Name)
			m.bootstrapDuration.WithLabelValues(rule.Name)
		}
	}
	for name, before := range m.rules {
		m.dropSeries(before, byName[name])
		m.tests.dropSeries(before, byName[name])
	}
	m.rules = byName
}

// dropSeries drops what an edit or a deletion has made obsolete.
func (m *Metrics) dropSeries(before, after *gate.Rule) {
	if after == nil {
		for _, vec := range m.perRule() {
			vec.DeletePartialMatch(prometheus.Labels{"rule": before.Name})
		}
		return
	}
	m.startup.dropSeries(before, after)
	for _, old := range before.Spec.Conditions {
		same := func(c v1alpha1.ConditionRequirement) bool { return c.Type == old.Type }
		if !slices.ContainsFunc(after.Spec.Conditions, same) {
			m.conditionFailures.DeleteLabelValues(before.Name, old.Type)
		}
	}
}

var failureReasons = []string{
	v1alpha1.ReasonEvaluationError, v1alpha1.ReasonAddTaintError, v1alpha1.ReasonRemoveTaintError,
}

var operations = map[string]string{v1alpha1.ReasonTaintAdded: "add", v1alpha1.ReasonTaintRemoved: "remove"}

// Decided counts one decision.
func (m *Metrics) Decided(plan *gate.Plan, took time.Duration) {
	m.eachVerdict(plan, func(rule string, v *gate.Verdict) {
		if v.Selected {
			m.evaluationDuration.WithLabelValues(rule).Observe(took.Seconds())
		}
		for _, finding := range v.Findings {
			unmetCondition := finding.Kind == v1alpha1.RequirementCondition && finding.Outcome != gate.Pass
			if unmetCondition && m.rules[rule] == v.Rule {
				m.conditionFailures.WithLabelValues(rule, finding.Name).Inc()
			}
		}
	})
}

// Wrote counts a plan that was stored, in answer to a change seen at the given time.
func (m *Metrics) Wrote(plan *gate.Plan, seen, now time.Time) {
	m.eachVerdict(plan, func(rule string, v *gate.Verdict) {
		for _, change := range plan.Changes {
			if operation := operations[change.Reason]; operation != "" && change.Rule == rule {
				m.taintOperations.WithLabelValues(rule, operation).Inc()
				m.latency.WithLabelValues(rule, operation+"_taint").Observe(now.Sub(seen).Seconds())
				m.enforcementLatency.WithLabelValues(rule, operation).Observe(now.Sub(seen).Seconds())
			}
		}
		if v.Completes {
			m.bootstraps.WithLabelValues(rule).Inc()
		}
		if v.Completes && !v.BootstrapStart.IsZero() {
			m.bootstrapDuration.WithLabelValues(rule).Observe(max(0, now.Sub(v.BootstrapStart).Seconds()))
		}
	})
}

// Failed counts a plan that could not be stored.
func (m *Metrics) Failed(plan *gate.Plan) {
	m.eachVerdict(plan, func(rule string, v *gate.Verdict) {
		if v.Writes {
			m.failures.WithLabelValues(rule, counts.FailureReason(v)).Inc()
		}
	})
}

// Reported notes that a rule's status was checked.
func (m *Metrics) Reported(rule string, status *v1alpha1.NodeReadinessRuleStatus, now time.Time) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.rules[rule] == nil {
		return
	}
	ready := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady)
	m.ruleReady.WithLabelValues(rule).Set(float64(one(ready)))
	m.lastReconciliation.WithLabelValues(rule).Set(float64(now.Unix()))
	if budget := status.Replacements; budget != nil && m.rules[rule].Replaces() {
		m.replacementsLeft.WithLabelValues(rule).Set(float64(max(0, budget.Limit-budget.Used)))
	} else {
		m.replacementsLeft.DeleteLabelValues(rule)
	}
}

// Requested counts a request for a reboot or a new node.
func (m *Metrics) Requested(rule string, action v1alpha1.TaskAction) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	switch {
	case m.rules[rule] == nil:
	case action == v1alpha1.TaskActionReboot:
		m.reboots.WithLabelValues(rule).Inc()
	case action == v1alpha1.TaskActionReplace:
		m.replacements.WithLabelValues(rule).Inc()
	}
}

func (m *Metrics) eachVerdict(plan *gate.Plan, f func(rule string, v *gate.Verdict)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for i := range plan.Verdicts {
		if v := &plan.Verdicts[i]; m.rules[v.Rule.Name] != nil {
			f(v.Rule.Name, v)
		}
	}
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
