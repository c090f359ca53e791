//go:build e2e && linux

package fleet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// This shows that the fleet has the race which the gate is for, and that the audit sees it.
func TestWithoutTheGatePodsLandEarly(t *testing.T) {
	t.Parallel()
	p := newPool(t, "ungated")
	p.ungated = true
	unstructured.RemoveNestedField(p.nodePool.Object, "spec", "template", "spec", "startupTaints")
	p.start().breakDriver(everywhere)
	p.deploy("app", 8, 1)
	p.awaitRunning(8)
	p.expect("the audit finds all 8", func(a *audit) bool { return len(a.violations) == 8 })
}

func TestScaleUpFromZeroBuysNoExtraNode(t *testing.T) {
	t.Parallel()
	p := newPool(t, "scale-up").start()
	p.breakDriver(everywhere)
	p.deploy("app", 60, 1)
	p.await("8 nodes are held", func(a *audit) bool { return len(a.held()) >= 8 })
	p.stays("the pods wait for those nodes", func(a *audit) bool { return len(a.bought) == 8 && a.bindings == 0 })

	p.breakDriver(nowhere)
	p.awaitRunning(60)
	p.expectBought(8)
}

func TestConsolidationWaitsUntilTheCheaperNodeIsReady(t *testing.T) {
	t.Parallel()
	p := newPool(t, "consolidation").start()
	app := p.deploy("app", 12, 2)
	large := p.awaitRunning(12).bought

	p.scale(app, 1)
	p.awaitRunning(1)
	p.patchNodePool(`{spec: {disruption: {
		consolidateAfter: 0s, consolidationPolicy: WhenEmpty, budgets: [{nodes: "100%"}]}}}`)
	p.await("the empty nodes are gone", func(a *audit) bool { return len(a.nodes) == 1 })

	p.breakDriver(func(pod *corev1.Pod) bool { return !large.Has(pod.Spec.NodeName) })
	p.allowTypes("large", "small")
	p.patchNodePool(`{spec: {disruption: {consolidationPolicy: WhenEmptyOrUnderutilized}}}`)
	p.await("a small node is held", func(a *audit) bool { return len(a.held().Difference(large)) == 1 })
	p.stays("the pod stays where it is", func(a *audit) bool { return a.running() == 1 && a.bindings == 12 })

	p.breakDriver(nowhere)
	p.await("the pod runs on the small node alone", func(a *audit) bool {
		return len(a.nodes) == 1 && a.running() == 1 && !large.Has(a.names()[0])
	})
	p.expectBought(4)
	p.awaitCounts(counts{Matched: 1, Released: 1})
}
