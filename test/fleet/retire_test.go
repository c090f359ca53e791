//go:build e2e && linux

package fleet

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// These follow "Retire a gate" in docs/autoscalers.md.

func TestAGateIsRetiredWithoutReplacingNodes(t *testing.T) {
	t.Parallel()
	const hashAnnotation = "karpenter.sh/nodepool-hash"
	p := newPool(t, "retire").start()
	app := p.deploy("app", 2, 8)
	p.awaitRunning(2)

	p.patchNodePool(`{spec: {disruption: {budgets: [{nodes: "100%"}, {nodes: "0", reasons: [Drifted]}]}}}`)
	p.patchNodePool(`{spec: {template: {spec: {startupTaints: null}}}}`)
	p.awaitDrifted(2)
	p.stays("the budget keeps the drifted nodes", func(a *audit) bool { return len(a.bought) == 2 })

	p.Must(p.Client.Get(t.Context(), client.ObjectKeyFromObject(p.nodePool), p.nodePool))
	_, err := kubectl(t.Context(), "annotate", "nodeclaims", "-l", poolLabel+"="+p.name, "--overwrite",
		hashAnnotation+"="+p.nodePool.GetAnnotations()[hashAnnotation])
	p.Must(err)
	p.awaitDrifted(0)
	p.patchNodePool(`{spec: {disruption: {budgets: [{nodes: "100%"}]}}}`)
	p.DeleteAndWait(p.rule.DeepCopy())
	p.stays("Karpenter keeps the nodes", func(a *audit) bool { return len(a.bought) == 2 && a.running() == 2 })

	p.ungated = true
	p.breakDriver(everywhere)
	p.scale(app, 3)
	p.awaitRunning(3)
	p.awaitDrifted(0)
	p.expectBought(3)
}

func TestARuleThatAlwaysPassesFreesStrandedNodes(t *testing.T) {
	t.Parallel()
	p := newPool(t, "stranded").start()
	open := &harness.Rule{Spec: v1alpha1.NodeReadinessRuleSpec{
		NodeSelector: p.rule.Spec.NodeSelector, Taint: p.rule.Spec.Taint,
		EnforcementMode: v1alpha1.EnforcementModeBootstrapOnly,
		Checks:          []v1alpha1.Check{{Name: "always", Expression: "true"}},
	}}
	open.Name = "stranded-open"
	p.DeleteAndWait(p.rule.DeepCopy())
	app := p.deploy("app", 1, 8)
	p.await("a ready node has the taint", func(a *audit) bool { return len(a.held()) == 1 && a.isReady(a.names()[0]) })
	p.stays("nothing lifts it, or buys another node", func(a *audit) bool {
		return len(a.held()) == 1 && len(a.bought) == 1
	})
	unclaimed, _ := p.Metrics().Sum("node_readiness_unclaimed_nodes", nil)
	p.Must(harness.Want(unclaimed == 1, "the metric counts %v nodes with a taint that no rule claims", unclaimed))

	p.enforce(open)
	p.awaitRunning(1)
	p.ungated = true
	p.scale(app, 2)
	p.awaitRunning(2)
	p.awaitDrifted(0)
	p.expectBought(2)
}

// awaitDrifted waits until Karpenter means to replace exactly so many nodes, as they differ from the NodePool.
func (p *pool) awaitDrifted(want int) {
	p.T.Helper()
	p.Eventually("Karpenter has compared the nodes with the NodePool", func() error {
		drifted := 0
		for _, claim := range p.nodeClaims() {
			conditions, _, _ := unstructured.NestedSlice(claim.Object, "status", "conditions")
			if slices.ContainsFunc(conditions, func(c any) bool { return c.(map[string]any)["type"] == "Drifted" }) {
				drifted++
			}
		}
		return harness.Want(drifted == want, "%d NodeClaims have drifted, want %d", drifted, want)
	})
}
