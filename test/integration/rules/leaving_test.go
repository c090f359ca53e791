package rules_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func TestUnselectedNodeIsLetGo(t *testing.T) {
	e := shared(t)
	rule := newRule("relabel")
	node := hold(e, rule)
	e.Relabel(node, "elsewhere")
	e.AwaitReleased(node, rule)
	equal(e, "annotations", nil, e.Node(node).Annotations)

	e.Relabel(node, rule.Name)
	e.AwaitHeld(node, rule)
	e.Update(rule, func() { rule.Spec.NodeSelector.MatchLabels["pool"] = "another" })
	e.AwaitReleased(node, rule)
}

func TestFinalizerGoesLast(t *testing.T) {
	e := shared(t)
	rule := harness.Unlimited(newRule("deleted"))
	e.CreatePool(rule.Name, 40)
	e.Create(rule)
	awaitCounts(e, rule, 40, 0)
	equal(e, "finalizers", []string{"readiness.node.x-k8s.io/cleanup-taints"}, e.Rule(rule.Name).Finalizers)
	e.DeleteAndWait(rule)
	for _, node := range e.Pool(rule.Name) {
		equal(e, "taints of "+node.Name, nil, node.Spec.Taints)
		equal(e, "annotations of "+node.Name, nil, node.Annotations)
	}
}

func TestOtherTaintsAreNeverOurs(t *testing.T) {
	e := shared(t)
	rule := newRule("never")
	otherEffect := corev1.Taint{Key: rule.Spec.Taint.Key, Effect: corev1.TaintEffectPreferNoSchedule}
	claim := `{"version":1,"rules":{"gone":{"rule":"gone",` +
		`"taint":{"key":"example.com/foreign","effect":"NoSchedule"}}}}`
	e.Create(rule,
		harness.NewNode("never-unlabelled", "none", harness.TaintOf(rule)),
		annotated(harness.NewNode("never-claimed", rule.Name, foreign, otherEffect), record, claim))
	e.AwaitHeld("never-claimed", rule)
	awaitCounts(e, rule, 1, 0) // The finalizer comes before the status, but may come after the taint.
	e.SetAgent("never-unlabelled", yes)
	e.DeleteAndWait(rule)
	equal(e, "taints of a node that no rule selects",
		[]corev1.Taint{harness.TaintOf(rule)}, e.Node("never-unlabelled").Spec.Taints)
	equal(e, "taints that a record claimed", []corev1.Taint{foreign, otherEffect}, e.Node("never-claimed").Spec.Taints)
}

func TestAnotherWriterLosesNoTaint(t *testing.T) {
	e := shared(t)
	rule := newRule("racing")
	node := e.Node(hold(e, rule))
	var theirs []corev1.Taint
	for i := range 40 {
		e.SetAgent(node.Name, []corev1.ConditionStatus{no, yes}[i%2])
		theirs = append(theirs,
			corev1.Taint{Key: fmt.Sprint("example.com/racing-", i), Effect: corev1.TaintEffectNoSchedule})
		e.Update(node, func() { node.Spec.Taints = append(node.Spec.Taints, theirs[i]) })
	}
	awaitSeen(e, rule, node.Name, yes)
	e.AwaitReleased(node.Name, rule)
	equal(e, "taints", theirs, e.Node(node.Name).Spec.Taints)
}

func TestSharedTaint(t *testing.T) {
	e := shared(t)
	first, second := newRule("sharing"), newRule("sharing")
	second.Name, second.Spec.Conditions[0].Type = "sharing-too", "example.com/Never"
	node := hold(e, first)
	finish := e.RecordNodes()
	e.Create(second)
	conflict := e.AwaitCondition(first.Name, v1alpha1.ConditionConflict,
		metav1.ConditionTrue, v1alpha1.ReasonSharedTaint)
	contains(e, conflict.Message, second.Name)
	e.AwaitCondition(second.Name, v1alpha1.ConditionConflict, metav1.ConditionTrue, v1alpha1.ReasonSharedTaint)

	e.SetAgent(node, yes)
	awaitCounts(e, first, 0, 1)
	e.SetAgent(node, no)
	awaitCounts(e, first, 1, 0)
	e.DeleteAndWait(second)
	e.AwaitCondition(first.Name, v1alpha1.ConditionConflict, metav1.ConditionFalse, v1alpha1.ReasonNoConflict)

	// A successor that is created just before its predecessor goes takes over with no gap.
	successor := newRule(first.Name)
	successor.Name = "sharing-next"
	e.Create(successor)
	e.DeleteAndWait(first)
	awaitCounts(e, successor, 1, 0)
	for _, version := range slices.DeleteFunc(finish(), func(n *corev1.Node) bool { return n.Name != node }) {
		equal(e, "taints of version "+version.ResourceVersion,
			[]corev1.Taint{harness.TaintOf(first)}, version.Spec.Taints)
	}
	e.SetAgent(node, yes)
	e.AwaitReleased(node, successor)
}
