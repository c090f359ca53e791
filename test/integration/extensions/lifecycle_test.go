package extensions_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func cordon(e *harness.Env, name string, cordoned bool) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { node.Spec.Unschedulable = cordoned })
}

func taintNode(e *harness.Env, name, key string) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	})
}

// deleteSlowly leaves a node Terminating, as Karpenter's finalizer does.
func deleteSlowly(e *harness.Env, name string) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { node.Finalizers = []string{"example.com/draining"} })
	e.Must(e.Client.Delete(e.T.Context(), node))
}

// beatAt reports a healthy agent, by a clock that is off by so much.
func beatAt(e *harness.Env, node string, skew time.Duration) {
	e.T.Helper()
	condition := testcluster.Condition(harness.AgentReady, yes)
	condition.LastHeartbeatTime.Time = time.Now().Add(skew)
	e.Must(e.SetConditions(e.T.Context(), node, condition))
}

func awaitCounts(e *harness.Env, rule *harness.Rule, matched, held, overdue int32) {
	e.T.Helper()
	what := fmt.Sprintf("%d nodes, %d held and %d overdue", matched, held, overdue)
	e.AwaitStatus(rule.Name, what, func(s status) bool {
		return s.Nodes.Matched == matched && s.Nodes.Held == held && s.Nodes.Overdue == overdue
	})
}

func TestJoiningNodesDoNotRaiseAPercentage(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("base", "base")
	rule.Spec.MaxHeld = new(intstr.FromString("20%"))
	for _, node := range serve(e, rule, 9) {
		e.SetAgent(node, no)
	}
	awaitGauge(e, rule, "waiting_nodes", 7)
	for i := range 32 {
		e.Create(harness.NewNode(fmt.Sprint("base-new-", i), rule.Name))
	}
	awaitCounts(e, rule, 41, 34, 0)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonMaxHeldReached)

	for i := range 2 { // 20% of 11 nodes in service is 3.
		e.SetAgent(fmt.Sprint("base-new-", i), yes)
	}
	awaitCounts(e, rule, 41, 33, 0)
	awaitGauge(e, rule, "waiting_nodes", 6)
}

func TestDrainedNodesNeitherTakeThePlacesNorGoOverdue(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("drain", "drain")
	rule.Spec.MaxHeld, rule.Spec.Deadline = new(intstr.FromInt32(3)), &v1alpha1.Deadline{After: *span(time.Second)}
	nodes := serve(e, rule, 5)
	cordon(e, nodes[0], true)
	taintNode(e, nodes[1], "karpenter.sh/disrupted")
	deleteSlowly(e, nodes[2])
	for _, node := range nodes[:3] {
		e.SetAgent(node, no)
	}
	e.AwaitTainted(rule.Name, rule, nodes[:3]...)

	// All holds count against one more unschedulable node, and it does not make the rule Limited.
	taintNode(e, nodes[3], corev1.TaintNodeUnreachable)
	e.SetAgent(nodes[3], no)
	awaitUnmet(e, rule, nodes[3], "is False", false)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionLimited, metav1.ConditionFalse, v1alpha1.ReasonWithinLimit)

	// This hold is the youngest, so by its deadline the others' have passed too.
	e.SetAgent(nodes[4], no)
	e.AwaitEvent(nodes[4], v1alpha1.ReasonDeadlineExceeded)
	awaitCounts(e, rule, 5, 4, 1)
	cordon(e, nodes[0], false)
	awaitCounts(e, rule, 5, 4, 2)
}

func TestAllHoldsStopAtTwiceMaxHeld(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("twice", "twice")
	rule.Spec.MaxHeld = new(intstr.FromInt32(1))
	nodes := serve(e, rule, 3)
	for _, node := range nodes[:2] {
		e.SetAgent(node, no)
		e.AwaitHeld(node, rule)
		cordon(e, node, true)
	}
	e.SetAgent(nodes[2], no)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonMaxHeldReached)
	e.Consistently("the third node is not tainted", lull, e.IsTainted(nodes[2], rule, false))
	e.SetAgent(nodes[0], yes)
	e.AwaitTainted(rule.Name, rule, nodes[1:]...)
}

func TestAJoiningNodeGoesOverdueUnlessItIsBeingDeleted(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("unready", "unready")
	e.Create(rule)
	nodes := e.CreatePool(rule.Name, 2)
	e.AwaitTainted(rule.Name, rule, nodes...)
	deleteSlowly(e, nodes[0])
	taintNode(e, nodes[1], corev1.TaintNodeNotReady)
	// One watch brings both nodes, so a later change shows that the controller has seen these.
	e.SetAgent(nodes[1], no)
	awaitUnmet(e, rule, nodes[1], "is False", true)
	e.Update(rule, func() { rule.Spec.Deadline = &v1alpha1.Deadline{After: *span(time.Millisecond)} })
	e.AwaitEvent(nodes[1], v1alpha1.ReasonDeadlineExceeded)
	awaitCounts(e, rule, 2, 2, 1)
}

func TestHeartbeatsGoByTheControllersClock(t *testing.T) {
	e := shared(t)
	const age = 2 * time.Second
	rule := harness.NewRule("skewed", "skewed")
	rule.Spec.Conditions[0].MaxHeartbeatAge = span(age)
	node := join(e, rule).Name
	beatAt(e, node, -time.Hour)
	awaitUnmet(e, rule, node, "last heartbeat over 2s ago", true)
	history := e.RecordTaint(node, rule)
	for _, skew := range []time.Duration{-time.Minute, time.Hour} {
		sent := time.Now()
		beatAt(e, node, skew)
		history.Next()
		e.Must(history.Next().NotBefore(sent.Add(age)))
	}
}

func TestARebootHoldsANodeInServiceAtOnceWhateverItsClock(t *testing.T) {
	e := shared(t)
	rule := quarantineRule("rebooting", 1)
	rule.Spec.RearmOnReboot, rule.Spec.HoldAfter, rule.Spec.MaxHeld = true, span(time.Hour), new(intstr.FromInt32(1))
	nodes := serve(e, rule, 2)
	boot := func(node, id string) {
		patchStatus(e, node, `{"nodeInfo":{"bootID":"`+id+`"}}`)
		e.Eventually("the boot ID is recorded", func() error {
			record := e.Node(node).Annotations[v1alpha1.RecordAnnotation]
			return harness.Want(strings.Contains(record, `"bootID":"`+id), "the record is %s", record)
		})
	}
	e.SetAgent(nodes[0], no) // It is quarantined, and takes the one place.
	e.AwaitHeld(nodes[0], rule)
	for _, node := range nodes {
		beatAt(e, node, 3*time.Minute)
		boot(node, "first")
	}
	for _, node := range []string{nodes[1], nodes[0]} {
		boot(node, "second")
		awaitUnmet(e, rule, node, "no heartbeat since the reboot", true)
		beatAt(e, node, -3*time.Minute)
		e.AwaitReleased(node, rule)
	}
}

func TestANodeWithFullAnnotationsIsStillTaintedAndReleased(t *testing.T) {
	e := shared(t)
	const key = "example.com/filler"
	rule := harness.NewRule("full", "full")
	rule.Spec.MaxHeld = new(intstr.FromInt32(1))
	nodes := serve(e, rule, 2)
	full := nodes[0]
	annotate(e, full, key, strings.Repeat("x", apivalidation.TotalAnnotationSizeLimitB-len(key)-50))
	awaitFull := func(rule *harness.Rule, words string) {
		ready := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse,
			v1alpha1.ReasonAnnotationsFull)
		e.Must(harness.Want(strings.Contains(ready.Message, words), "the message is %q", ready.Message))
	}
	e.SetAgent(full, no)
	e.AwaitHeld(full, rule)
	awaitFull(rule, "on 1 node, the annotations of "+full)
	e.SetAgent(nodes[1], no)
	awaitUnmet(e, rule, nodes[1], "is False", false) // The hold counts without its record.
	e.SetAgent(nodes[1], yes)
	e.Relabel(full, "elsewhere")
	e.AwaitReleased(full, rule)

	boot := harness.NewRule("full-boot", "full-boot")
	boot.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	e.Create(boot)
	e.Relabel(full, boot.Name)
	e.AwaitHeld(full, boot)
	e.SetAgent(full, yes)
	e.AwaitReleased(full, boot)
	awaitFull(boot, full)
	e.SetAgent(full, no)
	e.Consistently("the bootstrap stays complete", lull, e.IsTainted(full, boot, false))
	version := e.Node(full).ResourceVersion
	e.Consistently("the node is left alone", lull, func() error {
		return harness.Want(e.Node(full).ResourceVersion == version, "it was written")
	})

	annotate(e, full, key, "")
	e.AwaitCondition(boot.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	wantMarked(e, full, boot, true)
}

func TestAStartUpTaintWithoutItsRuleIsCounted(t *testing.T) {
	e := shared(t)
	const family = "node_readiness_unclaimed_nodes"
	rule := harness.NewRule("retired", "retired")
	taint := harness.TaintOf(rule)
	series := map[string]string{"taint": taint.ToString()}
	gone := harness.NewNode("retired-0", rule.Name, taint)
	e.Create(gone, harness.NewNode("retired-1", rule.Name, taint))
	e.AwaitMetric(family, series, 2)
	e.DeleteAndWait(gone)
	rule.Spec.DryRun = true
	e.Create(rule)
	awaitCounts(e, rule, 1, 0, 0)
	e.AwaitMetric(family, series, 1)

	e.Update(rule, func() { rule.Spec.DryRun = false })
	e.Eventually("the series is gone", func() error {
		sum, found := e.Metrics().Sum(family, series)
		return harness.Want(found == 0, "it is %v", sum)
	})
}
