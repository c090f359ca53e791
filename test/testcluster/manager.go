package testcluster

import (
	"context"
	"fmt"
	"net/http"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/rest"
)

// Manager is a running manager binary.
type Manager struct {
	*Process
	// ProbeAddress and MetricsAddress are loopback host:port pairs.
	ProbeAddress, MetricsAddress string
}

// StartManager runs the manager under its shipped service account, and waits until it is ready.
func (c *Cluster) StartManager(ctx context.Context, binary string, args ...string) (*Manager, error) {
	config, err := c.ConfigFor(ctx, Namespace, ServiceAccount)
	if err != nil {
		return nil, err
	}
	m, err := c.LaunchManager(binary, config, args...)
	if err != nil {
		return nil, err
	}
	return m, m.AwaitReady(ctx)
}

// LaunchManager runs the manager with the given connection, and does not wait for it.
func (c *Cluster) LaunchManager(binary string, config *rest.Config, args ...string) (*Manager, error) {
	kubeconfig, err := c.WriteKubeconfig(config)
	if err != nil {
		return nil, err
	}
	m := &Manager{}
	for _, address := range []*string{&m.ProbeAddress, &m.MetricsAddress} {
		port, err := FreePort()
		if err != nil {
			return nil, err
		}
		*address = loopback(port)
	}
	m.Process, err = c.Run(binary, nil, append([]string{
		"--kubeconfig", kubeconfig,
		"--health-probe-bind-address", m.ProbeAddress, "--metrics-bind-address", m.MetricsAddress,
	}, args...)...)
	return m, err
}

// AwaitReady waits until /readyz answers 200.
func (m *Manager) AwaitReady(ctx context.Context) error {
	return m.await(ctx, func(ctx context.Context) bool { return m.Probe(ctx, "/readyz") })
}

// Probe says whether a health endpoint answers 200.
func (m *Manager) Probe(ctx context.Context, path string) bool {
	response, err := get(ctx, m.ProbeAddress+path)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// Metrics scrapes the manager.
func (m *Manager) Metrics(ctx context.Context) (Metrics, error) {
	return Scrape(ctx, m.MetricsAddress)
}

// Metrics is one scrape, by the name of each family.
type Metrics map[string]*dto.MetricFamily

// Scrape reads /metrics over plain HTTP from a host:port.
func Scrape(ctx context.Context, address string) (Metrics, error) {
	response, err := get(ctx, address+"/metrics")
	if err != nil {
		return nil, fmt.Errorf("scrape %s: %w", address, err)
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(response.Body)
}

// APIServerMetrics scrapes kube-apiserver.
func (c *Cluster) APIServerMetrics(ctx context.Context) (Metrics, error) {
	body, err := c.Clientset.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").Stream(ctx)
	if err != nil {
		return nil, fmt.Errorf("scrape the API server: %w", err)
	}
	defer body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(body)
}

// Sum adds up the series of a family that have all the given labels, and says how
// many there are. A histogram counts as its number of samples.
func (m Metrics) Sum(family string, labels map[string]string) (sum float64, series int) {
	for _, metric := range m[family].GetMetric() {
		matched := 0
		for _, label := range metric.GetLabel() {
			if want, ok := labels[label.GetName()]; ok && want == label.GetValue() {
				matched++
			}
		}
		if matched == len(labels) {
			sum += metric.GetCounter().GetValue() + metric.GetGauge().GetValue() +
				float64(metric.GetHistogram().GetSampleCount())
			series++
		}
	}
	return sum, series
}

func get(ctx context.Context, addressAndPath string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addressAndPath, nil)
	if err != nil {
		return nil, err
	}
	return http.DefaultClient.Do(request)
}
