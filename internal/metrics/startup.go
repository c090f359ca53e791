package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

var (
	startupDuration = define("startup_duration_seconds", Histogram,
		"Time from a node's creation or reboot until it passes the rule and is released, in both modes. "+
			"A release by the deadline of a bootstrap-only rule counts too. "+
			"The trigger is created or rebooted.", "rule", "trigger")
	startupRequirement = define("startup_requirement_seconds", Histogram,
		"Time from a node's creation or reboot until a condition or check first passes.",
		"rule", "trigger", "kind", "name")
)

var startupBuckets = []float64{1, 5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 450, 600, 900, 1200, 1800, 3600, 7200}

// startupMetrics say where the start-up time of nodes goes.
type startupMetrics struct {
	duration, requirement *prometheus.HistogramVec
}

func newStartupMetrics() startupMetrics {
	return startupMetrics{startupDuration.histogram(startupBuckets...), startupRequirement.histogram(startupBuckets...)}
}

func (s startupMetrics) startSeries(rule *gate.Rule) {
	triggers := []v1alpha1.StartupTrigger{v1alpha1.StartupCreated}
	if rule.Spec.RearmOnReboot {
		triggers = append(triggers, v1alpha1.StartupRebooted)
	}
	for _, trigger := range triggers {
		s.duration.WithLabelValues(rule.Name, lower(trigger))
		for _, r := range counts.Requirements(rule) {
			s.requirement.WithLabelValues(rule.Name, lower(trigger), lower(r.Kind), r.Name)
		}
	}
}

// dropSeries drops those of the requirements that an edit has removed.
func (s startupMetrics) dropSeries(before, after *gate.Rule) {
	kept := counts.Requirements(after)
	for _, r := range counts.Requirements(before) {
		if !slices.Contains(kept, r) {
			s.requirement.DeletePartialMatch(prometheus.Labels{"rule": before.Name, "kind": lower(r.Kind), "name": r.Name})
		}
	}
}

// RequirementPassed counts a requirement's first pass in a start-up.
func (m *Metrics) RequirementPassed(
	rule string, trigger v1alpha1.StartupTrigger, r counts.Requirement, after time.Duration,
) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if known := m.rules[rule]; known != nil && slices.Contains(counts.Requirements(known), r) {
		m.startup.requirement.WithLabelValues(rule, lower(trigger), lower(r.Kind), r.Name).Observe(after.Seconds())
	}
}

// StartupEnded counts a joining node's release.
func (m *Metrics) StartupEnded(rule string, trigger v1alpha1.StartupTrigger, after time.Duration) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.rules[rule] != nil {
		m.startup.duration.WithLabelValues(rule, lower(trigger)).Observe(after.Seconds())
	}
}

func lower[S ~string](value S) string { return strings.ToLower(string(value)) }
