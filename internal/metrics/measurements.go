package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// testMeasurement is no histogram, as no buckets suit every test: a straggler is a few percent off, on any scale.
var testMeasurement = define("test_measurement", Summary,
	"The numbers of runs that passed or failed, for each of the test's measurements. "+
		"The quantiles 0.01, 0.5 and 0.99 cover the last 24 to 32 hours under this leader.", "rule", "check", "name")

// newMeasurements always covers a whole day, as a fleet may be tested only at night.
func newMeasurements() *prometheus.SummaryVec {
	return prometheus.NewSummaryVec(prometheus.SummaryOpts{
		Name: testMeasurement.Name, Help: testMeasurement.Help, MaxAge: 32 * time.Hour, AgeBuckets: 4,
		Objectives: map[float64]float64{0.01: 0.001, 0.5: 0.01, 0.99: 0.001},
	}, testMeasurement.Labels)
}

// measures says that a rule, which may be nil, declares a name. Any other is the pod's choice, and gets no series.
func measures(rule *gate.Rule, check, name string) bool {
	test := testOf(rule, check)
	return test != nil && slices.ContainsFunc(test.Measurements, func(m v1alpha1.Measurement) bool { return m.Name == name })
}

// Measured counts the numbers of a test that has a result.
func (m *Metrics) Measured(rule, check string, numbers []v1alpha1.Measured) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, number := range numbers {
		if measures(m.rules[rule], check, number.Name) {
			m.tests.measurements.WithLabelValues(rule, check, number.Name).Observe(number.Float())
		}
	}
}
