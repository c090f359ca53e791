package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

var (
	testRuns = define("test_runs_total", Counter,
		"Test pods that have ended, by result: passed, failed, interrupted, or requeued (the node is not the cause).",
		"rule", "check", "result")
	testDuration = define("test_duration_seconds", Histogram,
		"How long a test pod ran, by result: passed or failed.", "rule", "check", "result")
	testQueue = define("test_queued_nodes", Gauge,
		"Nodes whose test is waiting, because maxConcurrent is reached.", "rule", "check")
	testFailedNodes = define("test_failed_nodes", Gauge,
		"Selected nodes that have failed the test, and have no attempt left.", "rule", "check")
	testPods = define("test_pods", Gauge, "Test pods that count towards maxConcurrent.", "rule", "check")

	testRunningNodes = define("test_running_nodes", Gauge, "Schedulable nodes on which the test runs.", "rule", "check")
	retestNodes      = define("retest_nodes", Gauge,
		"Nodes that pass a test with retest.every, by state: in_time, overdue or never_tested. The last two wait for "+
			"work (the node is busy), test (it is idle) or other (such as a cordon, a taint, or a rule that is not Ready).",
		"rule", "check", "state", "waits_for")
)

var testResults = map[string]string{
	v1alpha1.ReasonTestPassed:      "passed",
	v1alpha1.ReasonTestFailed:      "failed",
	v1alpha1.ReasonTestInterrupted: "interrupted",
	v1alpha1.ReasonTestRequeued:    "requeued",
}

// testMetrics are those of test checks.
type testMetrics struct {
	runs         *prometheus.CounterVec
	duration     *prometheus.HistogramVec
	queued, pods *prometheus.GaugeVec
	measurements *prometheus.SummaryVec
}

func newTestMetrics() testMetrics {
	return testMetrics{
		runs: testRuns.counter(), queued: testQueue.gauge(), pods: testPods.gauge(), measurements: newMeasurements(),
		duration: testDuration.histogram(1, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600),
	}
}

func (t testMetrics) vectors() []*prometheus.MetricVec {
	return []*prometheus.MetricVec{
		t.runs.MetricVec, t.duration.MetricVec, t.queued.MetricVec, t.pods.MetricVec, t.measurements.MetricVec,
	}
}

func (t testMetrics) startSeries(rule *gate.Rule) {
	for _, check := range rule.Spec.Checks {
		if check.Test == nil {
			continue
		}
		for _, result := range testResults {
			t.runs.WithLabelValues(rule.Name, check.Name, result)
		}
		t.duration.WithLabelValues(rule.Name, check.Name, testResults[v1alpha1.ReasonTestPassed])
		t.duration.WithLabelValues(rule.Name, check.Name, testResults[v1alpha1.ReasonTestFailed])
		t.queued.WithLabelValues(rule.Name, check.Name)
		t.pods.WithLabelValues(rule.Name, check.Name)
		for _, measurement := range check.Test.Measurements {
			t.measurements.WithLabelValues(rule.Name, check.Name, measurement.Name)
		}
	}
}

// dropSeries drops those of the tests and measurements that a rule no longer has.
func (t testMetrics) dropSeries(before, after *gate.Rule) {
	for _, check := range before.Spec.Checks {
		if check.Test == nil {
			continue
		}
		for _, measurement := range check.Test.Measurements {
			if !measures(after, check.Name, measurement.Name) {
				t.measurements.DeleteLabelValues(before.Name, check.Name, measurement.Name)
			}
		}
		if !hasTest(after, check.Name) {
			for _, vector := range t.vectors() {
				vector.DeletePartialMatch(prometheus.Labels{"rule": before.Name, "check": check.Name})
			}
		}
	}
}

// testOf returns nil unless the rule, which may be nil, has a test of that name.
func testOf(rule *gate.Rule, check string) *v1alpha1.TestCheck {
	for i := 0; rule != nil && i < len(rule.Spec.Checks); i++ {
		if rule.Spec.Checks[i].Name == check {
			return rule.Spec.Checks[i].Test
		}
	}
	return nil
}

func hasTest(rule *gate.Rule, check string) bool { return testOf(rule, check) != nil }

func collectTest(e emitter, summary counts.Summary, check v1alpha1.Check) {
	rule, sums := summary.Rule.Name, summary.Counts
	e.emit(testFailedNodes, sums.FailedTests[check.Name], rule, check.Name)
	e.emit(testRunningNodes, sums.Gauges.Running[check.Name], rule, check.Name)
	collectUnattended(e, summary, counts.Trouble{Cause: counts.TroubleFailedTest, Check: check.Name})
	if check.Test.RetestOrDefault().Every == nil {
		return
	}
	for _, retest := range counts.Retests(check.Name) {
		e.emit(retestNodes, sums.Gauges.Retests[retest], rule, check.Name, string(retest.State), string(retest.WaitsFor))
	}
}

// TestEnded counts a test's task that has ended, by the reason of its event.
func (m *Metrics) TestEnded(rule, check, reason string, took time.Duration) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if !hasTest(m.rules[rule], check) {
		return
	}
	m.tests.runs.WithLabelValues(rule, check, testResults[reason]).Inc()
	if reason == v1alpha1.ReasonTestPassed || reason == v1alpha1.ReasonTestFailed {
		m.tests.duration.WithLabelValues(rule, check, testResults[reason]).Observe(took.Seconds())
	}
}

// SetTestQueue says how many nodes wait for a place of a test, and how many places are taken.
func (m *Metrics) SetTestQueue(rule, check string, queued, pods int) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if hasTest(m.rules[rule], check) {
		m.tests.queued.WithLabelValues(rule, check).Set(float64(queued))
		m.tests.pods.WithLabelValues(rule, check).Set(float64(pods))
	}
}
