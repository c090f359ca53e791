// Package gitops tests how kstatus, which Flux uses, and the health check for Argo CD
// read rules that the real controller has written.
package gitops

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestMain(m *testing.M) { harness.Main(m) }

// reading is what the two tools make of a rule.
type reading struct {
	flux kstatus.Status
	argo string
}

var (
	pending  = reading{kstatus.InProgressStatus, "Progressing"}
	inForce  = reading{kstatus.CurrentStatus, "Healthy"}
	broken   = reading{kstatus.InProgressStatus, "Degraded"}
	deleting = reading{kstatus.TerminatingStatus, "Progressing"}
)

func expect(t *testing.T, when string, rule *unstructured.Unstructured, want reading, wantMessage string) {
	t.Helper()
	result, err := kstatus.Compute(rule)
	if err != nil {
		t.Fatalf("%s: kstatus: %v", when, err)
	}
	health, message := argoHealth(t, rule)
	if got := (reading{result.Status, health}); got != want || !strings.Contains(message, wantMessage) {
		t.Errorf("%s: read as %v with message %q, want %v with %q; the status is %v",
			when, got, message, want, wantMessage, rule.Object["status"])
	}
}

// stored reads a rule untyped, as the Go type would drop an observedGeneration of 0.
func stored(e *harness.Env, name string) *unstructured.Unstructured {
	rule := &unstructured.Unstructured{}
	rule.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	e.Must(e.Client.Get(e.T.Context(), client.ObjectKey{Name: name}, rule))
	return rule
}

func TestARuleIsCurrentOnlyWhenReady(t *testing.T) {
	e := harness.New(t, testcluster.Options{})
	rule := harness.NewRule("agent", "a")
	rule.Spec.DryRun = true
	awaitReady := func(status metav1.ConditionStatus, reason string) *unstructured.Unstructured {
		e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, status, reason)
		return stored(e, rule.Name)
	}

	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(rule)
	e.Must(err)
	created := &unstructured.Unstructured{Object: fields}
	created.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	e.Create(created, harness.NewNode("node", "a"))
	expect(t, "in the answer to its creation", created, pending, "not reported")
	expect(t, "before a controller has seen it", stored(e, rule.Name), pending, "not reported")

	e.RunManager()
	expect(t, "in dry run", awaitReady(metav1.ConditionTrue, v1alpha1.ReasonDryRun), inForce, "is a dry run")

	e.Manager.Kill()
	e.Update(rule, func() { rule.Spec.DryRun = false })
	expect(t, "edited, with Ready left from before", stored(e, rule.Name), pending, "not reported")

	e.RunManager()
	e.AwaitHeld("node", rule)
	expect(t, "holding a node", awaitReady(metav1.ConditionTrue, v1alpha1.ReasonEnforced), inForce, "is enforced")

	e.Update(rule, func() {
		rule.Spec.Checks = []v1alpha1.Check{
			{Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: "agent"}},
		}
	})
	expect(t, "with its DaemonSet missing", awaitReady(metav1.ConditionFalse, v1alpha1.ReasonDaemonSetNotFound),
		broken, "default/agent does not exist")

	e.Create(testcluster.NewDaemonSet("default", "agent", corev1.Toleration{Operator: corev1.TolerationOpExists}))
	expect(t, "fixed", awaitReady(metav1.ConditionTrue, v1alpha1.ReasonEnforced), inForce, "is enforced")

	component := testcluster.RepoPath("config/components/node-tests")
	e.Must(e.ApplyFiles(t.Context(), component+"/namespace.yaml", component+"/role.yaml"))
	e.Create(testcluster.NewPodTemplate("burn-in"))
	e.Update(rule, func() {
		rule.Spec.Checks = append(rule.Spec.Checks, v1alpha1.Check{Name: "burn-in", Test: &v1alpha1.TestCheck{
			Namespace: testcluster.TestNamespace, PodTemplate: "burn-in",
			Retest: &v1alpha1.Retest{Every: &metav1.Duration{Duration: time.Hour}},
		}})
	})
	expect(t, "with its PriorityClass missing", awaitReady(metav1.ConditionFalse, v1alpha1.ReasonCannotMakeWay),
		broken, v1alpha1.RetestPriorityClass+" does not exist")

	e.Must(e.ApplyFiles(t.Context(), component+"/priorityclass.yaml"))
	expect(t, "with that too", awaitReady(metav1.ConditionTrue, v1alpha1.ReasonEnforced), inForce, "is enforced")

	e.Manager.Kill()
	e.Must(e.Client.Delete(t.Context(), rule))
	expect(t, "deleted, with its taint still on", stored(e, rule.Name), deleting, "removing")
}
