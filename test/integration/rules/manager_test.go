package rules_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func freeAddress(e *harness.Env) string {
	port, err := testcluster.FreePort()
	e.Must(err)
	return fmt.Sprint("127.0.0.1:", port)
}

func TestCommandLine(t *testing.T) {
	e := shared(t)
	for args, want := range map[string]struct {
		code  int
		words string
	}{
		"--version":                      {0, "\n"},
		"--status-node-limit=5001":       {2, "--status-node-limit is 5001: use 0 to 5000"},
		"--node-concurrent-reconciles=0": {2, "use 1 or more"},
		"--leader-elect false":           {2, `unexpected argument "false"`},
		"--kubeconfig=absent":            {1, "pass --kubeconfig"},
	} {
		command := exec.Command(harness.Binary(t, "manager"),
			append([]string{"--kubeconfig", e.Kubeconfig}, strings.Fields(args)...)...)
		output, _ := command.CombinedOutput()
		equal(e, "the exit code for "+args, want.code, command.ProcessState.ExitCode())
		contains(e, string(output), want.words)
	}
}

func TestStartSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	awaitUnready := func(words ...string) {
		t.Helper()
		for _, part := range words {
			e.AwaitLog(part)
		}
		e.Eventually("the manager is alive", func() error {
			return harness.Want(e.Manager.Probe(t.Context(), "/healthz"), "it is not")
		})
		e.Must(harness.Want(!e.Manager.Probe(t.Context(), "/readyz"), "it is ready before its caches have synced"))
	}
	nowhere := "https://" + freeAddress(e)
	e.Launch(&rest.Config{Host: nowhere, BearerToken: "none"})
	awaitUnready("Cannot reach the cluster at " + nowhere)
	e.Manager.Stop()
	equal(e, "the exit code after SIGTERM", 0, e.Manager.ExitCode())

	e.Must(e.InstallRBAC(t.Context()))
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nrr-manager-role"}}
	e.Update(role, func() { role.Rules = nil })
	e.Launch(e.Account())
	awaitUnready("Missing permissions", "resources: [nodes], verbs: [list, watch]", "nrr-manager-role")
	e.Must(e.InstallRBAC(t.Context()))
	awaitUnready("Waiting for the CRD "+v1alpha1.CRDName, "crds.yaml")
	e.Must(e.Install(t.Context()))
	e.Must(e.Manager.AwaitReady(t.Context()))
	hold(e, newRule("at-last"))
}

func TestExistingFlags(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("config/components/tls/rbac.yaml")))
	e.Create(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ba65f13e.readiness.node.x-k8s.io"},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("static-pod"), LeaseDurationSeconds: new(int32(3600)),
			RenewTime: new(metav1.NowMicro()),
		},
	}, &corev1.ServiceAccount{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "scraper"},
	}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "scraper"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "nrr-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "default", Name: "scraper"}},
	})
	dir, certificate := certificateDir(e)
	pprof := freeAddress(e)
	manager := e.RunManager(harness.Elect("--metrics-secure", "--metrics-cert-dir", dir, "--pprof-bind-address", pprof,
		"--kube-api-qps=20", "--kube-api-burst=30",
		"--node-concurrent-reconciles=2", "--rule-concurrent-reconciles=3",
		"--enable-node-readiness-evaluation", "--zap-log-level=debug")...)
	hold(e, newRule("flags"))
	for _, words := range []string{
		`"Starting EventSource","controller":"node"`, `"Starting Controller","controller":"node"`,
		`"controller":"node","worker count":2`,
		`"Starting Controller","controller":"nodereadiness-controller"`,
		`"controller":"nodereadiness-controller","worker count":3`,
		`"level":"debug"`,
		"Another node-readiness-controller is running: static-pod",
	} {
		e.AwaitLog(words)
	}
	contains(e, e.AwaitEvent(v1alpha1.CRDName, "DuplicateInstall").Message, "kube-system")

	awaitAnswer := func(url, token string, code int, words string) {
		c, err := rest.HTTPClientFor(&rest.Config{
			BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		})
		e.Must(err)
		e.Eventually(url+" answers "+http.StatusText(code), func() error {
			response, err := c.Get(url)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return harness.Want(response.StatusCode == code && strings.Contains(string(body), words),
				"it gave %s: %.200s", response.Status, body)
		})
	}
	scraper, err := e.ConfigFor(t.Context(), "default", "scraper")
	e.Must(err)
	metrics := "https://" + manager.MetricsAddress + "/metrics"
	awaitAnswer(metrics, scraper.BearerToken, http.StatusOK, "node_readiness_duplicate_installs 1")
	awaitAnswer(metrics, e.Account().BearerToken, http.StatusForbidden, "")
	awaitAnswer(metrics, "no-such-token", http.StatusUnauthorized, "")
	awaitAnswer(metrics, "", http.StatusUnauthorized, "")
	awaitAnswer("http://"+pprof+"/debug/pprof/", "", http.StatusOK, "goroutine")
}
