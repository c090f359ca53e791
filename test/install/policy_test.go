package install

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestChartRendersRegistrationPolicyWhereItIsServed(t *testing.T) {
	const (
		cluster = "--api-versions=apps/v1/Deployment"
		beta    = " --api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"
		stable  = " --api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"
	)
	for flags, want := range map[string]string{
		"":                                       "",
		"--set=taintAtRegistration.enabled=true": "v1 v1",
		cluster:                                  "",
		cluster + beta:                           "v1beta1 v1beta1",
		cluster + beta + stable:                  "v1 v1",
		stable:                                   "v1 v1",
		cluster + stable + " --set=taintAtRegistration=null":          "v1 v1",
		cluster + stable + " --set=taintAtRegistration.enabled=false": "",
		cluster + stable + " --set=replicaCount=0":                    "",
	} {
		var versions []string
		for _, object := range render(t, strings.Fields(flags)...) {
			if strings.HasPrefix(object.GetKind(), "MutatingAdmissionPolicy") {
				versions = append(versions, object.GroupVersionKind().Version)
			}
		}
		if got := strings.Join(versions, " "); got != want {
			t.Errorf("with %q the policy and its binding have the versions %q, want %q", flags, got, want)
		}
	}
}

// policyAPI returns the options for a cluster that serves MutatingAdmissionPolicy, if this Kubernetes can.
func policyAPI(t *testing.T) testcluster.Options {
	t.Helper()
	server, err := testcluster.Asset("kube-apiserver")
	must(t, err)
	help, err := exec.Command(server, "--help").Output()
	must(t, err)
	if !strings.Contains(string(help), "MutatingAdmissionPolicy=true|false (BETA") {
		return testcluster.Options{}
	}
	return testcluster.Options{APIServerArgs: []string{
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
	}}
}

func servesPolicies(e *harness.Env) bool {
	kind := schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingAdmissionPolicy"}
	_, err := e.Client.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return false
	}
	e.Must(err)
	return true
}

// awaitTaintAtRegistration waits until the API server gives a new node the rule's taint, or does not.
func awaitTaintAtRegistration(e *harness.Env, rule *harness.Rule, want bool) {
	e.T.Helper()
	e.Eventually("a new node gets the taints that it should", func() error {
		node := harness.NewNode("new", rule.Name)
		if err := e.Client.Create(e.T.Context(), node, client.DryRunAll); err != nil {
			return err
		}
		return harness.Want(harness.HasTaint(node, harness.TaintOf(rule)) == want, "it gets %v", node.Spec.Taints)
	})
}

// No controller runs here, so a taint can come only from the API server.
func TestDefaultInstallsTaintAtRegistration(t *testing.T) {
	t.Parallel()
	e := harness.New(t, policyAPI(t))
	served, rule := servesPolicies(e), harness.NewRule("gate", "gate")
	e.Create(rule)
	t.Logf("the cluster serves MutatingAdmissionPolicy: %t", served)

	mustHelm(t, e, "install", "nrc", chart, "--set=crds.preInstallCheck=false,crds.install=false")
	awaitTaintAtRegistration(e, rule, served)
	mustHelm(t, e, "uninstall", "nrc")
	awaitTaintAtRegistration(e, rule, false)

	output := mustMake(e, "deploy")
	if advises := strings.Contains(output, "does not serve MutatingAdmissionPolicy"); advises == served {
		t.Errorf("make deploy says:\n%s", output)
	}
	awaitTaintAtRegistration(e, rule, served)
	mustMake(e, "deploy", "TAINT_AT_REGISTRATION=false")
	awaitTaintAtRegistration(e, rule, false)
	mustMake(e, "deploy")
	awaitTaintAtRegistration(e, rule, served)
	// Nothing here would finish deleting the namespace.
	mustMake(e, "undeploy", "KEEP_RULES=1", "KUBECTL="+withoutWaiting(t))
	awaitTaintAtRegistration(e, rule, false)
}

func mustMake(e *harness.Env, args ...string) string {
	e.T.Helper()
	kubectl, err := testcluster.Asset("kubectl")
	e.Must(err)
	_, _ = os.Stat(testcluster.RepoPath("hack/make/deploy.mk")) // This tells Go's test cache of it.
	command := exec.Command("make", slices.Concat([]string{"--silent", "-C", testcluster.RepoPath()}, args)...)
	command.Env = append(os.Environ(), "KUBECTL="+kubectl, "KUBECONFIG="+e.Kubeconfig, "KUBECACHEDIR="+e.T.TempDir())
	output, err := command.CombinedOutput()
	e.Must(harness.Want(err == nil, "make %v: %v\n%s", args, err, output))
	return string(output)
}

// withoutWaiting returns a kubectl that does not wait for what it deletes.
func withoutWaiting(t *testing.T) string {
	kubectl, err := testcluster.Asset("kubectl")
	must(t, err)
	path := t.TempDir() + "/kubectl"
	script := "#!/bin/sh\n" + `[ "$1" != delete ] || set -- "$@" --wait=false` + "\nexec '" + kubectl + `' "$@"`
	must(t, os.WriteFile(path, []byte(script), 0o700))
	return path
}
