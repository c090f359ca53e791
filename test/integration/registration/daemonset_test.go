package registration_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

type tolerations = []corev1.Toleration

// given returns the tolerations that the policy gives for the rules of these names.
func given(names ...string) (all tolerations) {
	for _, name := range names {
		all = append(all, corev1.Toleration{
			Key: v1alpha1.TaintPrefix + name, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
		})
	}
	return all
}

func newDaemonSet(own ...corev1.Toleration) *appsv1.DaemonSet {
	return testcluster.NewDaemonSet(metav1.NamespaceDefault, "agent", own...)
}

// awaitTolerations waits until a new DaemonSet would be stored with these tolerations, in this order.
func awaitTolerations(e *harness.Env, daemonSet *appsv1.DaemonSet, want tolerations) {
	e.T.Helper()
	e.Eventually("a new DaemonSet gets its tolerations", func() error {
		admitted := daemonSet.DeepCopy()
		if err := e.Client.Create(e.T.Context(), admitted, client.DryRunAll); err != nil {
			return err
		}
		diff := cmp.Diff(want, admitted.Spec.Template.Spec.Tolerations, cmpopts.EquateEmpty())
		return harness.Want(diff == "", "(-want +got):\n%s", diff)
	})
}

func TestDaemonSetPolicy(t *testing.T) {
	t.Parallel()
	e := withPolicy(t, daemonSetPolicy)
	evicting, twin := harness.NewRule("evicting", "a"), harness.NewRule("twin", "b")
	a, b, dry := harness.NewRule("a", "a"), harness.NewRule("b", "a"), harness.NewRule("dry", "a")
	evicting.Spec.Taint.Effect = corev1.TaintEffectNoExecute
	a.Spec.Taint.Value, dry.Spec.DryRun, twin.Spec.Taint = "pending", true, b.Spec.Taint
	e.Create(evicting, twin, dry, b, a)
	awaitTolerations(e, newDaemonSet(), given("a", "b", "dry"))

	// Each step builds on the rules of the one before.
	t.Run("adds only what is missing", func(t *testing.T) { addsWhatIsMissing(e.For(t)) })
	t.Run("restarts pods for a new rule alone", func(t *testing.T) { restartsForNewRuleAlone(e.For(t)) })
	t.Run("refuses nothing", func(t *testing.T) { refusesNothing(e.For(t)) })
}

func addsWhatIsMissing(e *harness.Env) {
	key := v1alpha1.TaintPrefix + "a"
	for own, want := range map[corev1.Toleration]tolerations{
		{Operator: "Exists"}:                                nil,
		{Operator: "Exists", Effect: "NoSchedule"}:          nil,
		{Operator: "Exists", Effect: "NoExecute"}:           given("a", "b", "dry"),
		{Key: "z.example.com/a", Operator: "Exists"}:        given("a", "b", "dry"),
		{Key: key, Operator: "Exists"}:                      given("b", "dry"),
		{Key: key, Value: "pending"}:                        given("b", "dry"),
		{Key: key, Operator: "Equal", Value: "other"}:       given("a", "b", "dry"),
		{Key: key, Operator: "Exists", Effect: "NoExecute"}: given("a", "b", "dry"),
	} {
		awaitTolerations(e, newDaemonSet(own), append(tolerations{own}, want...))
	}
	for value, want := range map[string]tolerations{"false": nil, "true": given("a", "b", "dry")} {
		daemonSet := newDaemonSet()
		daemonSet.Annotations = map[string]string{"readiness.k8s.io/auto-tolerate": value}
		awaitTolerations(e, daemonSet, want)
	}
}

func restartsForNewRuleAlone(e *harness.Env) {
	own := corev1.Toleration{Key: "example.com/own", Operator: corev1.TolerationOpExists}
	stored := newDaemonSet(own)
	e.Create(stored)
	defer e.DeleteAndWait(stored)
	e.Create(harness.NewRule("c", "a"))
	want := slices.Concat(tolerations{own}, given("a", "b", "c", "dry"))
	probe := newDaemonSet(own)
	probe.Name = "probe"
	awaitTolerations(e, probe, want)

	e.Update(stored, func() { stored.Labels = map[string]string{"any": "change"} })
	// The manifest is applied again and again, without what the policy has added.
	for range 20 {
		if diff := cmp.Diff(want, stored.Spec.Template.Spec.Tolerations); diff != "" || stored.Generation != 2 {
			e.T.Fatalf("the generation is %d, want 2; tolerations (-want +got):\n%s", stored.Generation, diff)
		}
		e.Update(stored, func() { stored.Spec.Template.Spec.Tolerations = tolerations{own} })
	}
}

func refusesNothing(e *harness.Env) {
	dropSchema(e)
	for name, key := range map[string]string{
		"invalid": v1alpha1.TaintPrefix + "a/b", "foreign": "node.kubernetes.io/unschedulable", "empty": "",
	} {
		rule := harness.NewRule(name, "a")
		rule.Spec.Taint.Key = key
		e.Create(rule)
	}
	e.Must(e.Apply(e.T.Context(), []byte(`
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: no-taint}
spec: {taint: 7}`)))
	e.Create(harness.NewRule("last", "a"))
	awaitTolerations(e, newDaemonSet(), given("a", "b", "c", "dry", "last"))

	e.DeleteAndWait(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.CRDName}})
	awaitTolerations(e, newDaemonSet(), nil)
}
