//go:build e2e && linux

package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// audit replays a pool's history, and judges each binding by the state at the moment it was stored. It works from
// pods and taints alone, and so shares no mistake with the manager.
type audit struct {
	state
	rule *harness.Rule
	// needsTest says that a node is not ready before a test pod has succeeded on it.
	needsTest bool

	// bought, heldInService, inService, tested and replaced are names of nodes. None is ever taken out.
	bought, heldInService, inService, tested, replaced sets.Set[string]
	// lastReady is when each node last stopped being ready.
	lastReady map[string]time.Time

	// bindings counts all workload pods. Those on unready nodes are also counted by the safeguard that allowed it.
	bindings, underHoldAfter, underMaxHeld int
	violations                             []string
}

// audit audits the pool's history so far.
func (p *pool) audit() *audit {
	p.T.Helper()
	a := &audit{
		state: replay(nil), rule: p.rule, needsTest: p.needsTest, lastReady: map[string]time.Time{},
		bought: sets.New[string](), heldInService: sets.New[string](), inService: sets.New[string](),
		tested: sets.New[string](), replaced: sets.New[string](),
	}
	changes, err := changesOf(p.name)
	p.Must(err)
	for _, c := range changes {
		switch object := c.object.(type) {
		case *corev1.Node:
			a.nodeChanged(object, c)
		case *corev1.Pod:
			a.podChanged(object, c)
		}
	}
	return a
}

func (a *audit) nodeChanged(node *corev1.Node, c change) {
	a.apply(c)
	a.bought.Insert(node.Name)
	held := isHeld(node)
	switch {
	case held && a.inService.Has(node.Name):
		a.heldInService.Insert(node.Name)
	case !held && a.isReady(node.Name):
		a.inService.Insert(node.Name)
	}
	if replacementRequested(node) && !a.replaced.Has(node.Name) {
		a.replaced.Insert(node.Name)
		mayRepair := a.rule.Spec.Repair != nil && !a.isReady(node.Name)
		if a.inService.Has(node.Name) && !mayRepair {
			a.violations = append(a.violations, fmt.Sprintf("node %s has served, and was replaced", node.Name))
		}
	}
}

func (a *audit) podChanged(pod *corev1.Pod, c change) {
	node, before := pod.Spec.NodeName, a.pods[pod.Name]
	if node != "" && a.isReady(node) {
		a.lastReady[node] = c.seen
	}
	a.apply(c)
	if ownedBy(pod, testPod) && pod.Status.Phase == corev1.PodSucceeded {
		a.tested.Insert(node)
	}
	justBound := node != "" && (before == nil || before.Spec.NodeName == "")
	if justBound && ownedBy(pod, workloadPod) {
		a.judge(pod, c.seen)
	}
}

func (a *audit) judge(pod *corev1.Pod, now time.Time) {
	a.bindings++
	node := pod.Spec.NodeName
	switch {
	case a.isReady(node):
	case a.inService.Has(node) && a.withinHoldAfter(now.Sub(a.lastReady[node])):
		a.underHoldAfter++
	case a.inService.Has(node) && a.maxHeldIsReached():
		a.underMaxHeld++
	default:
		a.violations = append(a.violations, fmt.Sprintf("pod %s was bound to unready node %s at revision %s",
			pod.Name, node, pod.ResourceVersion))
	}
}

// isReady says whether each agent has a Ready pod on the node, and any test has passed.
func (a *audit) isReady(node string) bool {
	ready := sets.New[string]()
	for _, pod := range a.podsOn(node, agentPod) {
		if isReady(pod) {
			ready.Insert(pod.Labels["app"])
		}
	}
	return ready.HasAll(agents...) && (!a.needsTest || a.tested.Has(node))
}

func (a *audit) withinHoldAfter(failingFor time.Duration) bool {
	return a.rule.Spec.HoldAfter != nil && failingFor < a.rule.Spec.HoldAfter.Duration
}

// maxHeldIsReached counts no hold on a node that is being deleted: it must not keep another node from its place.
func (a *audit) maxHeldIsReached() bool {
	inService, held := 0, 0
	for name, node := range a.nodes {
		if !a.inService.Has(name) {
			continue
		}
		inService++
		if node.DeletionTimestamp == nil && isHeld(node) {
			held++
		}
	}
	limit, err := intstr.GetScaledValueFromIntOrPercent(a.rule.Spec.MaxHeld, inService, true)
	return err == nil && held >= limit
}

// held returns the nodes that have a rule's taint now.
func (a *audit) held() sets.Set[string] {
	return sets.New(slices.DeleteFunc(slices.Collect(maps.Keys(a.nodes)), func(name string) bool {
		return !isHeld(a.nodes[name])
	})...)
}

func (a *audit) String() string {
	return fmt.Sprintf("nodes: %d bought, %d left, %d held, %d replaced; "+
		"bindings: %d, with %d under holdAfter, %d under maxHeld and %d violations",
		len(a.bought), len(a.nodes), len(a.held()), len(a.replaced),
		a.bindings, a.underHoldAfter, a.underMaxHeld, len(a.violations))
}

func isHeld(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return strings.HasPrefix(taint.Key, v1alpha1.TaintPrefix)
	})
}

func replacementRequested(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == v1alpha1.NodeConditionReplacementRequested && c.Status == corev1.ConditionTrue
	})
}
