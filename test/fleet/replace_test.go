//go:build e2e && linux

package fleet

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// enoughToBoot is a deadline that a healthy node meets on a busy machine too.
const enoughToBoot = 45 * time.Second

func TestANodeWhoseAgentNeverStartsIsReplaced(t *testing.T) {
	t.Parallel()
	p := newPool(t, "stuck")
	p.rule.Spec.Deadline.After.Duration = enoughToBoot
	p.start().breakDriver(onFirstNode())
	p.deploy("app", 8, 1)
	stuck := p.await("a node is held", func(a *audit) bool { return len(a.held()) == 1 }).names()[0]

	p.await("it is gone, and the pods run on its successor", func(a *audit) bool {
		return a.nodes[stuck] == nil && a.running() == 8
	})
	p.expect("it alone was replaced", func(a *audit) bool { return len(a.replaced) == 1 && a.replaced.Has(stuck) })
	p.expectBought(2)
}

// This test kills the manager, so it does not run beside the others.
func TestABadImageStopsAtTheBudgetAcrossRestarts(t *testing.T) {
	const needed, budget = 2, 3
	p := newPool(t, "bad-image")
	p.rule.Spec.Deadline.After.Duration = 5 * time.Second
	p.start().breakDriver(everywhere)
	p.deploy("app", needed, 8)

	p.await("a node is to be replaced", func(a *audit) bool { return len(a.replaced) > 0 })
	p.restartManager()
	bad := p.await("the last replacements have come", func(a *audit) bool {
		return len(a.bought) >= needed+budget && len(a.nodes) == needed && len(a.held()) == needed
	}).bought
	p.awaitCounts(counts{Matched: needed, Held: needed, Overdue: needed})
	p.awaitPaused(metav1.ConditionTrue)

	p.restartManager()
	p.stays("the budget is used up", func(a *audit) bool {
		return len(a.replaced) == budget && len(a.bought) == needed+budget && len(a.nodes) == needed
	})
	p.awaitPaused(metav1.ConditionTrue)

	// With the image fixed, a higher budget lets the rule go on.
	p.breakDriver(func(pod *corev1.Pod) bool { return bad.Has(pod.Spec.NodeName) })
	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) {
		spec.Deadline.After.Duration = enoughToBoot
		spec.Deadline.MaxReplacements = new(int32(budget + needed))
	})
	p.awaitRunning(needed)
	p.awaitPaused(metav1.ConditionFalse)
	p.expectBought(needed + budget + needed)
}

func TestARebootedNodeIsHeldAtOnceButNotReplaced(t *testing.T) {
	t.Parallel()
	p := newPool(t, "reboot")
	p.rule.Spec.HoldAfter.Duration = time.Hour
	p.start().deploy("app", 1, 8)
	node := p.awaitRunning(1).names()[0]

	p.breakDriver(everywhere)
	p.reboot(node)
	p.await("it is held", func(a *audit) bool { return a.held().Has(node) })
	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) { spec.Deadline.After.Duration = time.Second })
	p.awaitCounts(counts{Matched: 1, Held: 1, Overdue: 1})
	// Checks count from 30 seconds after a reboot, and only a definite failure could end in a replacement.
	p.Consistently("it is kept", 30*time.Second+karpenterRound, func() error {
		return harness.Want(len(p.audit().replaced) == 0, "its replacement was requested")
	})

	p.breakDriver(nowhere)
	p.awaitCounts(counts{Matched: 1, Released: 1})
	p.expectBought(1)
}

func (p *pool) reboot(node string) {
	p.T.Helper()
	_, err := p.Clientset.CoreV1().Nodes().PatchStatus(p.T.Context(), node,
		[]byte(`{"status":{"nodeInfo":{"bootID":"second"}}}`))
	p.Must(err)
}

func (p *pool) restartManager() {
	p.T.Helper()
	manager.Kill()
	p.Must(startManager(p.T.Context()))
	p.Manager = manager
}

func (p *pool) awaitPaused(want metav1.ConditionStatus) {
	p.T.Helper()
	p.AwaitStatus(p.name, "ReplacementPaused="+string(want), func(status v1alpha1.NodeReadinessRuleStatus) bool {
		return meta.IsStatusConditionPresentAndEqual(status.Conditions, v1alpha1.ConditionReplacementPaused, want)
	})
}
