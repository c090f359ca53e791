package rules_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func awaitPreview(e *harness.Env, rule *harness.Rule, want v1alpha1.DryRunResults) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, fmt.Sprintf("%+v", want), func(s status) bool {
		if s.DryRunResults == nil || s.DryRunResults.Summary == "" {
			return false
		}
		want.Summary = s.DryRunResults.Summary
		return *s.DryRunResults == want
	})
}

func TestDryRunFollowsTheClusterAndWritesNothing(t *testing.T) {
	e := shared(t)
	rule := newRule("preview")
	rule.Spec.DryRun = true
	e.Create(rule)
	awaitPreview(e, rule, v1alpha1.DryRunResults{})
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(rule), stored))
	results, _, _ := unstructured.NestedMap(stored.Object, "status", "dryRunResults")
	equal(e, "fields of "+fmt.Sprint(results), 5, len(results))

	e.Create(harness.NewNode("preview-bare", rule.Name),
		harness.NewNode("preview-theirs", rule.Name, harness.TaintOf(rule)))
	awaitPreview(e, rule, v1alpha1.DryRunResults{AffectedNodes: 2, TaintsToAdd: 1, RiskyOperations: 2})
	e.SetAgent("preview-theirs", yes)
	before := e.Pool(rule.Name)
	awaitPreview(e, rule, v1alpha1.DryRunResults{
		AffectedNodes: 2, TaintsToAdd: 1, TaintsToRemove: 1, RiskyOperations: 1,
	})
	e.DeleteAndWait(rule)
	equal(e, "nodes", before, e.Pool(rule.Name))
	equal(e, "annotations", nil, before[0].Annotations)
}

func TestDryRunRemovesWhatTheRuleOwns(t *testing.T) {
	e := shared(t)
	rule := newRule("paused")
	rule.Spec.ReleaseAfter = &metav1.Duration{Duration: time.Hour}
	failing, passing := hold(e, rule), "paused-passing"
	e.Create(harness.NewNode(passing, rule.Name))
	e.AwaitHeld(passing, rule)
	e.SetAgent(failing, no)
	e.SetAgent(passing, yes)
	awaitSeen(e, rule, passing, yes)
	awaitCounts(e, rule, 2, 0)

	e.Update(rule, func() { rule.Spec.DryRun = true })
	e.AwaitTainted(rule.Name, rule)
	contains(e, e.AwaitEvent(failing, "TaintRemoved").Message, "dry run")
	awaitPreview(e, rule, v1alpha1.DryRunResults{AffectedNodes: 2, TaintsToAdd: 1})

	// From then on it writes nothing, and a taint that it never owned is not its to remove.
	const theirs = "paused-theirs"
	e.Create(harness.NewNode(theirs, rule.Name, harness.TaintOf(rule)))
	before := e.Pool(rule.Name)
	awaitPreview(e, rule, v1alpha1.DryRunResults{AffectedNodes: 3, TaintsToAdd: 1, RiskyOperations: 1})
	equal(e, "nodes", before, e.Pool(rule.Name))

	e.Update(rule, func() { rule.Spec.DryRun = false })
	equal(e, "results of an enforcing rule", nil, awaitCounts(e, rule, 2, 1).DryRunResults)
	e.AwaitTainted(rule.Name, rule, failing, theirs)
}
