// Package monitoring tests the monitoring component. What needs Prometheus is behind
// the tag e2e: `make test-monitoring` runs it.
package monitoring

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const component = "config/components/monitoring/"

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	file, err := os.ReadFile(testcluster.RepoPath(path))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func decode[T any](t testing.TB, path string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal(readFile(t, path), &value); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return value
}

type alert struct {
	Alert       string            `json:"alert"`
	Expr        string            `json:"expr"`
	For         string            `json:"for"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

type ruleFile struct {
	Groups []struct {
		Name  string  `json:"name"`
		Rules []alert `json:"rules"`
	} `json:"groups"`
}

func alertFile(t testing.TB) ruleFile {
	return decode[struct{ Spec ruleFile }](t, component+"prometheusrule.yaml").Spec
}

func alerts(t testing.TB) (all []alert) {
	for _, group := range alertFile(t).Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func TestEachAlertIsDocumentedAndTested(t *testing.T) {
	runbook := string(readFile(t, "docs/runbook.md"))
	cases := string(readFile(t, "test/integration/monitoring/testdata/alerts.yaml"))
	if entries := strings.Count(runbook, "\n## NodeReadiness"); entries != len(alerts(t)) {
		t.Errorf("the runbook has %d entries for %d alerts", entries, len(alerts(t)))
	}
	for _, a := range alerts(t) {
		link := "runbook.md#" + strings.ToLower(a.Alert)
		if !strings.Contains(runbook, "\n## "+a.Alert+"\n") || !strings.HasSuffix(a.Annotations["runbook_url"], "/docs/"+link) {
			t.Errorf("%s does not link to a runbook entry of its name", a.Alert)
		}
		start := "## " + a.Alert + "\n\n" + a.Labels["severity"] + ", after " + a.For + "."
		if !strings.Contains(strings.ToLower(runbook), strings.ToLower(start)) {
			t.Errorf("the runbook lacks %q", start)
		}
		if !regexp.MustCompile(`alertname: ` + a.Alert + `\s+exp_alerts:\s+- `).MatchString(cases) {
			t.Errorf("no promtool test has %s fire", a.Alert)
		}
	}
}

func TestTheServiceMonitorFindsTheMetricsService(t *testing.T) {
	service := decode[corev1.Service](t, "config/components/metrics/service.yaml")
	monitor := decode[struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}](t, component+"servicemonitor.yaml")
	selector, err := metav1.LabelSelectorAsSelector(&monitor.Spec.Selector)
	if err != nil || monitor.Metadata.Namespace != service.Namespace || !selector.Matches(labels.Set(service.Labels)) {
		t.Errorf("selector %v in %s misses the Service with %v in %s: %v", selector, monitor.Metadata.Namespace,
			service.Labels, service.Namespace, err)
	}
	port := monitor.Spec.Endpoints[0].Port
	if !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == port }) {
		t.Errorf("the Service has no port %s", port)
	}
}
