package extensions_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func awaitLimited(e *harness.Env, rule *harness.Rule, held int32, waiting float64) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, fmt.Sprint(held, " held nodes, and Limited"), func(s status) bool {
		return s.Nodes.Held == held && meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionLimited)
	})
	awaitGauge(e, rule, "waiting_nodes", waiting)
}

func TestMaxHeld(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("limit", "limit")
	rule.Spec.MaxHeld = new(intstr.FromString("21%"))
	e.Create(harness.NewNode("limit-adopted", "limit", harness.TaintOf(rule)))
	e.CreatePool("limit", 9)
	e.Create(rule)
	awaitLimited(e, rule, 3, 7) // 2.1 rounds up, and the adopted node counts.
	e.Create(harness.NewNode("limit-joining", "limit"))
	awaitLimited(e, rule, 4, 7)

	e.SetAgent("limit-adopted", yes)
	e.AwaitReleased("limit-adopted", rule)
	awaitLimited(e, rule, 4, 6)
	e.Update(rule, func() { rule.Spec.MaxHeld = new(intstr.FromInt32(1)) })
	awaitLimited(e, rule, 4, 6) // A lower limit forces no release.
	e.Update(rule, func() { rule.Spec.MaxHeld = new(intstr.FromInt32(9)) })
	e.AwaitStatus(rule.Name, "no limit", func(s status) bool {
		return s.Nodes.Held == 10 && meta.IsStatusConditionFalse(s.Conditions, v1alpha1.ConditionLimited)
	})
	awaitGauge(e, rule, "waiting_nodes", 0)
}

// turnOver heals the held nodes and fails all others, so that every place changes hands.
func turnOver(e *harness.Env, rule *harness.Rule) (healed []string) {
	for _, node := range e.Pool(rule.Name) {
		if harness.HasTaint(&node, harness.TaintOf(rule)) {
			healed = append(healed, node.Name)
		} else {
			e.SetAgent(node.Name, no)
		}
	}
	for _, name := range healed {
		e.SetAgent(name, yes)
	}
	return healed
}

func TestMaxHeldIsExactAcrossRestartsAndLeaders(t *testing.T) {
	e := own(t)
	const size, limit = 50, 7
	rule := harness.NewRule("fleet", "fleet")
	rule.Spec.MaxHeld = new(intstr.FromInt32(limit))
	e.CreatePool("fleet", size)
	finish := e.RecordNodes()
	settle := func(healed []string) {
		for _, name := range healed {
			e.AwaitReleased(name, rule)
		}
		awaitGauge(e, rule, "waiting_nodes", float64(size-limit-len(healed)))
		e.Eventually("all places are taken", func() error {
			held := e.Tainted(rule.Name, rule)
			return harness.Want(len(held) >= limit, "%d nodes are held", len(held))
		})
	}
	const workers = "--node-concurrent-reconciles=64"
	e.RunManager(workers)
	e.Create(rule)
	settle(nil)
	for range 2 {
		healed := turnOver(e, rule)
		e.Manager.Kill()
		e.RunManager(workers)
		settle(healed)
	}
	e.Manager.Kill()

	elect := harness.Elect(workers, "--leader-elect-lease-duration=8s")
	leader := e.RunManager(elect...)
	e.AwaitMetric("node_readiness_leader", nil, 1)
	for _, end := range []func(*testcluster.Manager){(*testcluster.Manager).Stop, (*testcluster.Manager).Kill} {
		standby := e.RunManager(elect...)
		healed := turnOver(e, rule)
		end(leader)
		settle(healed)
		leader = standby
	}
	if got := harness.MostTainted(finish(), rule); got != limit {
		t.Errorf("at most %d nodes were tainted at once, want %d", got, limit)
	}
}

func TestANodeCreatedAgainLeavesTheBaseOfAPercentage(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("recreated", "recreated")
	rule.Spec.MaxHeld = new(intstr.FromString("20%"))
	nodes := serve(e, rule, 6)
	e.Must(e.Client.Delete(t.Context(), e.Node(nodes[0])))
	e.Create(harness.NewNode(nodes[0], rule.Name))
	awaitCounts(e, rule, 6, 1, 0)

	finish := e.RecordNodes()
	for _, node := range nodes[1:] {
		e.SetAgent(node, no)
	}
	awaitLimited(e, rule, 2, 4) // The joining node, and 20% of five. Of six it would be two.
	wantMostTainted(e, finish(), rule, 2)
}
