//go:build e2e

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/common/model"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

type prometheus struct {
	*harness.Env
	address string
}

// startPrometheus scrapes each replica under two jobs, as a ServiceMonitor beside a
// scrape annotation would. A query that adds up what it should not then shows it.
func startPrometheus(e *harness.Env, a, b *testcluster.Manager) prometheus {
	port, err := testcluster.FreePort()
	e.Must(err)
	p, config := prometheus{e, fmt.Sprintf("127.0.0.1:%d", port)}, filepath.Join(e.Dir, "prometheus.yaml")
	e.Must(os.WriteFile(config, fmt.Appendf(nil, `
global: {scrape_interval: 500ms}
scrape_configs:
- {job_name: one, static_configs: [{targets: [%[1]q, %[2]q]}]}
- {job_name: two, static_configs: [{targets: [%[1]q, %[2]q]}]}
`, a.MetricsAddress, b.MetricsAddress), 0o600))
	_, err = e.Run("prometheus", nil, "--config.file", config, "--web.listen-address", p.address, "--storage.tsdb.path",
		filepath.Join(e.Dir, "tsdb"))
	e.Must(err)
	return p
}

func (p prometheus) query(expression string) (model.Vector, error) {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Data.Result, harness.Want(err == nil && answer.Error == "", "%s: %v %s", expression, err, answer.Error)
}

// awaitSeries waits until a query gives this many series.
func (p prometheus) awaitSeries(expression string, want int) {
	p.T.Helper()
	p.Eventually(expression+" has its series", func() error {
		result, err := p.query(expression)
		return harness.Want(err == nil && len(result) == want, "got %v, want %d series: %v", result, want, err)
	})
}

// awaitAlerts waits until just these alerts' expressions hold. promtool tests for how long they must.
func (p prometheus) awaitAlerts(want ...string) {
	p.T.Helper()
	slices.Sort(want)
	all := alerts(p.T)
	p.Eventually("the alerts are as expected", func() error {
		var active []string
		for _, a := range all {
			result, err := p.query(a.Expr)
			if err != nil {
				return err
			}
			for _, sample := range result {
				active = append(active,
					strings.TrimSpace(strings.TrimPrefix(a.Alert, "NodeReadiness")+" "+string(sample.Metric["rule"])))
			}
		}
		slices.Sort(active)
		return harness.Want(slices.Equal(active, want), "active are %q, want %q", active, want)
	})
}

// variables stands in for Grafana's. Rates span ten minutes, which is the whole test.
var variables = strings.NewReplacer("$cluster", "", "$rule", ".+", "$__rate_interval", "10m")

// span is the range that a line of the dashboard must lie in.
type span struct{ least, most float64 }

// awaitDashboard runs every query, and waits until each gives lines, none twice, and
// those named "panel/legend" have their values.
func (p prometheus) awaitDashboard(want map[string]span) {
	p.T.Helper()
	p.Eventually("the dashboard is right", func() error {
		lines, err := p.drawDashboard()
		for name, s := range want {
			if value, drawn := lines[name]; err == nil && (!drawn || !(value >= s.least && value <= s.most)) {
				err = fmt.Errorf("%s is %v, want %v; all lines: %v", name, value, s, lines)
			}
		}
		return err
	})
}

func (p prometheus) drawDashboard() (map[string]float64, error) {
	dashboard := decode[struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}](p.T, component+"dashboard.json")
	lines := map[string]float64{}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			result, err := p.query(variables.Replace(target.Expr))
			if err != nil {
				return nil, err
			}
			// A quantile without samples is NaN, which fails the comparison.
			if !slices.ContainsFunc(result, func(s *model.Sample) bool { return s.Value >= 0 }) {
				return nil, fmt.Errorf("%s gives no number, but %v", target.Expr, result)
			}
			for _, sample := range result {
				name := panel.Title + "/" + target.LegendFormat
				for label, value := range sample.Metric {
					name = strings.ReplaceAll(name, "{{"+string(label)+"}}", string(value))
				}
				if _, twice := lines[name]; twice || strings.Contains(name, "{{") {
					return nil, fmt.Errorf("line %s is drawn twice, or lacks a label", name)
				}
				lines[name] = float64(sample.Value)
			}
		}
	}
	return lines, nil
}
