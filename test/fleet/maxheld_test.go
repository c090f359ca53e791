//go:build e2e && linux

package fleet

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

func TestJoiningNodesDoNotRaiseMaxHeld(t *testing.T) {
	t.Parallel()
	p := newPool(t, "broken-driver")
	p.rule.Spec.HoldAfter = nil
	app := p.start().deploy("app", 9, 8)
	p.awaitRunning(9)

	p.breakDriver(everywhere)
	p.awaitCounts(counts{Matched: 9, Held: 2, Released: 7})
	p.scale(app, 9+32)
	p.await("32 more nodes are held", func(a *audit) bool { return len(a.held()) >= 2+32 })
	p.stays("20% of the 9 in service are held", func(a *audit) bool { return len(a.heldInService) == 2 })
	p.awaitCounts(counts{Matched: 9 + 32, Held: 2 + 32, Released: 7})
	p.AwaitCondition(p.name, v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonMaxHeldReached)

	// This is what the safeguard is for: the pool still takes pods.
	p.deploy("without-gpus", 3, 0)
	p.awaitRunning(9 + 3)
	p.expect("maxHeld has let them land", func(a *audit) bool { return a.underMaxHeld == 3 })

	p.breakDriver(nowhere)
	p.awaitRunning(9 + 32 + 3)
	p.awaitCounts(counts{Matched: 9 + 32, Released: 9 + 32})
	p.expectBought(9 + 32)
}

func TestDrainedNodesTakeNoPlaceAndRaiseNoAlert(t *testing.T) {
	t.Parallel()
	p := newPool(t, "drain")
	p.rule.Spec.HoldAfter, p.rule.Spec.MaxHeld = nil, new(intstr.FromInt32(3))
	p.start().deploy("app", 8, 4)
	first := p.awaitRunning(8)
	drained, fourth := first.names()[:3], first.names()[3]

	p.drainSlowly(first.state, drained)
	p.await("the three are held, and their pods run on new nodes", func(a *audit) bool {
		return a.held().Equal(sets.New(drained...)) && a.running() == 8
	})
	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) { spec.Deadline.After.Duration = time.Second })
	p.awaitCounts(counts{Matched: 7, Held: 3, Released: 4})
	p.stays("no alert has cause to fire", func(*audit) bool { return p.alerting() == 0 })

	// A deadline of a second would end the next new node too.
	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) { spec.Deadline.After.Duration = time.Hour })
	p.breakDriver(onNode(fourth))
	p.await("the fourth is held", func(a *audit) bool { return a.held().Has(fourth) })
	for _, pod := range first.podsOn(fourth, workloadPod) {
		p.DeleteAndWait(pod.DeepCopy())
	}
	p.await("its two pods run on a new node", func(a *audit) bool {
		return a.running() == 8 && len(a.podsOn(fourth, workloadPod)) == 0
	})

	// The fourth does go overdue. It has served, so Replace leaves it alone.
	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) { spec.Deadline.After.Duration = time.Second })
	p.awaitCounts(counts{Matched: 8, Held: 4, Released: 4, Overdue: 1})
	p.stays("the fourth alone alerts, and is kept", func(a *audit) bool {
		return p.alerting() == 1 && a.nodes[fourth] != nil && a.nodes[fourth].DeletionTimestamp == nil
	})
	p.expectBought(8)
}

// drainSlowly has Karpenter drain nodes. Their agents are evicted but never end, so the nodes stay.
func (p *pool) drainSlowly(s state, nodes []string) {
	p.T.Helper()
	for _, node := range nodes {
		for _, agent := range s.podsOn(node, agentPod) {
			agent = agent.DeepCopy()
			p.Update(agent, func() { metav1.SetMetaDataAnnotation(&agent.ObjectMeta, slowToStop, "true") })
		}
		p.Must(p.Client.Delete(p.T.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}))
	}
}

// alerting adds up the gauges behind the alerts on overdue nodes and on maxHeld.
func (p *pool) alerting() (total float64) {
	p.T.Helper()
	metrics := p.Metrics()
	for _, family := range []string{"node_readiness_overdue_nodes", "node_readiness_waiting_nodes"} {
		sum, series := metrics.Sum(family, map[string]string{"rule": p.name})
		if series == 0 {
			p.T.Fatalf("the manager has no metric %s for the rule", family)
		}
		total += sum
	}
	return total
}
