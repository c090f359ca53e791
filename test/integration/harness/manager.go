package harness

import (
	"strings"

	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// Account returns the credentials of the manager's shipped service account.
func (e *Env) Account() *rest.Config {
	e.T.Helper()
	config, err := e.ConfigFor(e.T.Context(), testcluster.Namespace, testcluster.ServiceAccount)
	e.Must(err)
	return config
}

// Launch starts the manager, until the test ends, and does not wait for it. It shows
// the end of the log if the test fails.
func (e *Env) Launch(config *rest.Config, args ...string) *testcluster.Manager {
	e.T.Helper()
	manager, err := e.LaunchManager(Binary(e.T, "manager"), config, args...)
	e.Must(err)
	e.T.Cleanup(func() {
		manager.Kill()
		if output := manager.Log(); e.T.Failed() {
			e.T.Logf("the manager's log ends:\n%s", output[max(0, len(output)-4000):])
		}
	})
	e.Manager = manager
	return manager
}

// RunManager launches the manager under its shipped account, and waits until it is ready.
func (e *Env) RunManager(args ...string) *testcluster.Manager {
	e.T.Helper()
	e.Must(e.Launch(e.Account(), args...).AwaitReady(e.T.Context()))
	return e.Manager
}

// RunManagerBehind is RunManager with a proxy between the manager and the API server.
func (e *Env) RunManagerBehind(intercept Interceptor, args ...string) *testcluster.Manager {
	e.T.Helper()
	e.Must(e.Launch(e.Proxy(e.Account(), intercept), args...).AwaitReady(e.T.Context()))
	return e.Manager
}

// Elect returns the flags for leader election, and any others.
func Elect(args ...string) []string {
	return append([]string{"--leader-elect", "--leader-election-namespace", testcluster.Namespace}, args...)
}

// AwaitLog waits until the manager has logged these words.
func (e *Env) AwaitLog(words string) {
	e.T.Helper()
	e.Eventually("the manager logs "+words, func() error {
		return Want(strings.Contains(e.Manager.Log(), words), "it has not")
	})
}

// Metrics scrapes the manager.
func (e *Env) Metrics() testcluster.Metrics {
	e.T.Helper()
	metrics, err := e.Manager.Metrics(e.T.Context())
	e.Must(err)
	return metrics
}

// AwaitMetric waits until the manager's series of a family with these labels add up to want.
func (e *Env) AwaitMetric(family string, labels map[string]string, want float64) {
	e.T.Helper()
	e.Eventually("metric "+family+" has its value", func() error {
		metrics, err := e.Manager.Metrics(e.T.Context())
		if err != nil {
			return err
		}
		sum, series := metrics.Sum(family, labels)
		return Want(series > 0 && sum == want, "%d series with %v add up to %v, want %v", series, labels, sum, want)
	})
}
