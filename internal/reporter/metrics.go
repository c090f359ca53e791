package reporter

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/klog/v2"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/reporter/probe"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// The results of a write.
const (
	writeSuccess = "success"
	writeError   = "error"
	writeSkipped = "skipped"
)

var checkResults = map[probe.Outcome]string{
	probe.Healthy: "healthy", probe.Unhealthy: "unhealthy", probe.NoAnswer: "error",
}

type metrics struct {
	registry       *prometheus.Registry
	duration       prometheus.Histogram
	checks, writes *prometheus.CounterVec
}

func newMetrics() *metrics {
	const prefix = "node_readiness_reporter_"
	result := []string{"result"}
	m := &metrics{
		registry: prometheus.NewRegistry(),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "check_duration_seconds", Help: "How long probes take.",
		}),
		checks: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "checks_total", Help: "Probes, by what they found.",
		}, result),
		writes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "condition_writes_total",
			Help: "Writes of the condition. A probe that leads to none counts as skipped.",
		}, result),
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: prefix + "build_info", Help: "Always 1, labelled with the release.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	})
	build.Set(1)
	m.registry.MustRegister(build, m.duration, m.checks, m.writes)
	// Series that start at 0 let rate() see the first failure.
	for _, label := range checkResults {
		m.checks.WithLabelValues(label)
	}
	for _, label := range []string{writeSuccess, writeError, writeSkipped} {
		m.writes.WithLabelValues(label)
	}
	return m
}

func (m *metrics) probed(outcome probe.Outcome, took time.Duration) {
	m.duration.Observe(took.Seconds())
	m.checks.WithLabelValues(checkResults[outcome]).Inc()
}

func (m *metrics) wrote(written bool, err error) {
	label := writeSkipped
	if err != nil {
		label = writeError
	} else if written {
		label = writeSuccess
	}
	m.writes.WithLabelValues(label).Inc()
}

// serve serves /metrics and /healthz until stop is called. A busy port is not
// fatal, because several reporters may share the host's network.
func (m *metrics) serve(address string) (stop func()) {
	if address == "" {
		return func() {}
	}
	mux := http.NewServeMux()
	// A compressor's tables would take more memory than the rest of the heap.
	mux.Handle("/metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true}))
	// A restart fixes neither the agent nor the API server, so health depends on neither.
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	server := &http.Server{Addr: address, Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	go func() {
		if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			klog.ErrorS(err, "Going on without /metrics and /healthz; METRICS_BIND_ADDRESS sets the address")
		}
	}()
	return func() { _ = server.Close() }
}
