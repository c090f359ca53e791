package install

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	fullname   = "nrc-node-readiness-controller"
	sigsValues = "--values=testdata/sigs-values.yaml"
)

// sigsChart returns the stand-in for Kubernetes SIGs' chart, with both of its CRDs.
func sigsChart(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/sigs-chart")))
	crd, err := os.ReadFile(testcluster.RepoPath("test/integration/rules/testdata/older-crd.yaml"))
	must(t, err)
	must(t, os.WriteFile(dir+"/crds/rules.yaml", crd, 0o600))
	return dir
}

func renderSIGs(t *testing.T, args ...string) objects {
	t.Helper()
	output, ok := helm(t, "", append([]string{"template", "nrc", "testdata/sigs-chart", sigsValues}, args...)...)
	if !ok {
		t.Fatal(output)
	}
	return decode(t, output)
}

func TestSIGsNames(t *testing.T) {
	const secure = "--set=metrics.secure=true"
	for _, values := range []string{
		secure,
		secure + ",certManager.issuer.name=a,certManager.metricsCertificate.name=b," +
			"certManager.webhookCertificate.name=c,validatingWebhook.name=d",
	} {
		theirs, ours := renderSIGs(t, values), render(t, sigsValues, values)
		for _, object := range theirs {
			ours.find(t, object.GetKind(), object.GetName())
		}
		for _, certificate := range slices.DeleteFunc(theirs, isNot("Certificate")) {
			const issuer = "{.spec.issuerRef}"
			ours.want(t, []field{{"Certificate", certificate.GetName(), issuer, query(t, certificate, issuer)}})
		}
	}
}

func TestChartTakesEverySIGsValue(t *testing.T) {
	render(t, "--values=testdata/sigs-every-value.yaml").want(t, []field{
		{"Deployment", fullname + "-manager", "{.spec.replicas} {..serviceAccountName}", "1 " + fullname},
		{"ServiceMonitor", "", "{..bearerTokenFile}", "/var/run/secrets/kubernetes.io/serviceaccount/token"},
	})
}

func isNot(kind string) func(*unstructured.Unstructured) bool {
	return func(object *unstructured.Unstructured) bool { return object.GetKind() != kind }
}

// identity is what must outlast an upgrade that changes no name and no port.
type identity struct {
	UID   types.UID
	Ports string
}

func identities(t *testing.T, e *harness.Env, all objects) map[string]identity {
	t.Helper()
	found := map[string]identity{}
	for _, object := range all {
		live := object.DeepCopy()
		e.Must(e.Client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: live.GetName()}, live))
		id := identity{UID: live.GetUID()}
		if live.GetKind() == "Service" {
			id.Ports = query(t, live, "{.spec.ports[*].port}")
		}
		found[live.GetKind()+"/"+live.GetName()] = id
	}
	return found
}

// runManagerAs replaces the running manager with one that has the account of the release's Deployment.
func runManagerAs(e *harness.Env, account string) {
	e.T.Helper()
	if e.Manager != nil {
		e.Manager.Kill()
	}
	config, err := e.ConfigFor(e.T.Context(), "default", account)
	e.Must(err)
	e.Must(e.Launch(config).AwaitReady(e.T.Context()))
}

// This project's manager runs under both charts, as Kubernetes SIGs' own is not at hand.
func TestUpgradeFromSIGsChartAndBack(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("test/e2e/testdata/cluster.yaml")))
	runHookJobs(e)
	theirChart, theirs := sigsChart(t), renderSIGs(t)
	mustHelm(t, e, "install", "nrc", theirChart, sigsValues)
	runManagerAs(e, fullname)
	rule := e.Rule("agent")
	e.Create(harness.NewNode("held", "a"))
	e.AwaitHeld("held", rule)
	history, before := e.RecordTaint("held", rule), identities(t, e, theirs)
	upgradeInPlace := func(args ...string) {
		t.Helper()
		mustHelm(t, e, append([]string{"upgrade", "nrc", sigsValues}, args...)...)
		if diff := cmp.Diff(before, identities(t, e, theirs)); diff != "" {
			t.Fatalf("the upgrade to %v changed (-before +after):\n%s", args, diff)
		}
	}

	upgradeInPlace(chart)
	wantOurCRDs(t, e)
	runManagerAs(e, fullname)
	wantOldTaskDeleted(e)
	upgradeInPlace(theirChart)
	runManagerAs(e, fullname)
	if live := e.Rule("agent"); live.UID != rule.UID || live.DeletionTimestamp != nil {
		t.Errorf("the rule has been replaced or deleted: %+v", live.ObjectMeta)
	}

	passedAt := time.Now()
	e.SetAgent("held", corev1.ConditionTrue)
	e.Must(history.Next().NotBefore(passedAt))
}

// wantOldTaskDeleted shows that tasks are served, and that the running manager may watch and write them.
func wantOldTaskDeleted(e *harness.Env) {
	e.T.Helper()
	old := &v1alpha1.NodeReadinessTask{
		ObjectMeta: metav1.ObjectMeta{Name: "old"},
		Spec:       v1alpha1.NodeReadinessTaskSpec{Rule: "gone", Action: v1alpha1.TaskActionReplace, Node: "gone"},
		Status: v1alpha1.NodeReadinessTaskStatus{
			Phase: v1alpha1.TaskSucceeded, FinishedAt: new(metav1.NewMicroTime(time.Now().AddDate(-1, 0, 0))),
		},
	}
	e.Create(old)
	e.AwaitGone(old)
}

func wantOurCRDs(t *testing.T, e *harness.Env) {
	t.Helper()
	for _, name := range crdNames {
		ours := kustomize(t, "config/crd").find(t, "CustomResourceDefinition", name)
		live := ours.DeepCopy()
		e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(live), live))
		versions := "{.spec.versions}"
		if onOldest(e) { // It drops selectableFields.
			versions = "{.spec.versions[*].schema}"
		}
		if query(t, live, versions) != query(t, ours, versions) {
			t.Errorf("the CRD %s has not been updated", name)
		}
	}
}
