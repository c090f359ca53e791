package install

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// monitorsHaveTokens follows each ServiceMonitor's authorization to a token. The manager admits
// whom the API server would admit to its own /metrics.
func monitorsHaveTokens(t *testing.T, e *harness.Env) {
	for _, all := range []objects{
		kustomize(t, "test/install/testdata/monitoring-tls"),
		render(t, "--set=metrics.enabled=true,metrics.secure=true,metrics.serviceMonitor.enabled=true"),
	} {
		monitor := all.find(t, "ServiceMonitor", "")
		if endpoints := query(t, monitor, "{.spec.endpoints}"); strings.Contains(endpoints, "File") {
			t.Errorf("OpenShift refuses a ServiceMonitor that names a file: %s", endpoints)
		}
		all.want(t, []field{{"ServiceMonitor", "", "{.spec.endpoints[0]['port','scheme']}", "https https"}})
		e.Must(e.EnsureNamespace(t.Context(), monitor.GetNamespace()))
		e.Create(all.find(t, "ServiceAccount", "-scraper"), all.find(t, "Secret", "-scraper"),
			all.find(t, "ClusterRole", "-metrics-reader"), all.find(t, "ClusterRoleBinding", "-scraper"))
		name := client.ObjectKey{Namespace: monitor.GetNamespace(), Name: query(t, monitor, "{..credentials.name}")}
		e.Eventually("the token in "+name.String()+" may read metrics, and no nodes", func() error {
			var secret corev1.Secret
			e.Must(e.Client.Get(t.Context(), name, &secret))
			config := rest.CopyConfig(e.Config)
			config.BearerToken = string(secret.Data[query(t, monitor, "{..credentials.key}")])
			scraper, err := kubernetes.NewForConfig(config)
			e.Must(err)
			if err := scraper.RESTClient().Get().AbsPath("/metrics").Do(t.Context()).Error(); err != nil {
				return err
			}
			_, err = scraper.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
			return harness.Want(apierrors.IsForbidden(err), "listing nodes gave %v", err)
		})
	}
}

func TestChartMakesNoTokenThatNoMonitorSends(t *testing.T) {
	for _, values := range []string{
		"metrics.secure=true",
		"metrics.serviceMonitor.enabled=true",
		"metrics.secure=true,metrics.serviceMonitor.enabled=true,metrics.serviceMonitor.bearerTokenFile=/token",
	} {
		names := render(t, "--set=metrics.enabled=true,"+values).names()
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, "-scraper") }) {
			t.Errorf("with %s it renders %v", values, names)
		}
	}
}
