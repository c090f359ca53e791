package extensions_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/testcluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func createFleet(e *harness.Env, pool string, size int) {
	nodes := make([]*corev1.Node, size)
	for i := range nodes {
		nodes[i] = harness.NewNode(fmt.Sprint(pool, "-", i), pool)
	}
	e.CreateInService(nodes...)
}

func listPool(e *harness.Env, pool string) *corev1.NodeList {
	nodes, err := e.Clientset.CoreV1().Nodes().List(e.T.Context(), metav1.ListOptions{LabelSelector: "pool=" + pool})
	e.Must(err)
	return nodes
}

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
	createFleet(e, "limit", 9)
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

// followHeld reads every version of every node of the rule's pool, in the order in
// which they were stored. The function that it returns gives the most that were
// tainted at once, up to the moment of its call.
func followHeld(e *harness.Env, rule *harness.Rule) func() int {
	nodes := listPool(e, rule.Name)
	watcher, err := e.Clientset.CoreV1().Nodes().Watch(e.T.Context(), metav1.ListOptions{ResourceVersion: nodes.ResourceVersion})
	e.Must(err)
	result := make(chan int, 1)
	go func() {
		defer close(result)
		defer watcher.Stop()
		held, peak := sets.New[string](), 0
		for event := range watcher.ResultChan() {
			node, ok := event.Object.(*corev1.Node)
			if !ok {
				return
			}
			if node.Name == "end" {
				result <- peak
				return
			}
			if held.Delete(node.Name); harness.HasTaint(node, harness.TaintOf(rule)) {
				peak = max(peak, held.Insert(node.Name).Len())
			}
		}
	}()
	return func() int {
		e.Create(harness.NewNode("end", "none"))
		peak, ok := <-result
		e.Must(harness.Want(ok, "the watch of nodes broke"))
		return peak
	}
}

// turnOver heals the held nodes and fails all others, so that every place changes hands.
func turnOver(e *harness.Env, rule *harness.Rule) (healed []string) {
	for _, node := range listPool(e, rule.Name).Items {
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
	createFleet(e, "fleet", size)
	peak := followHeld(e, rule)
	settle := func(healed []string) {
		for _, name := range healed {
			e.AwaitReleased(name, rule)
		}
		awaitGauge(e, rule, "waiting_nodes", float64(size-limit-len(healed)))
		e.Eventually("all places are taken", func() error {
			held := slices.DeleteFunc(listPool(e, rule.Name).Items, func(n corev1.Node) bool { return !harness.HasTaint(&n, harness.TaintOf(rule)) })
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

	elect := []string{workers, "--leader-elect", "--leader-election-namespace", testcluster.Namespace, "--leader-elect-lease-duration=8s"}
	leader := e.RunManager(elect...)
	e.AwaitMetric("node_readiness_leader", nil, 1)
	for _, end := range []func(*testcluster.Manager){(*testcluster.Manager).Stop, (*testcluster.Manager).Kill} {
		standby := e.RunManager(elect...)
		healed := turnOver(e, rule)
		end(leader)
		settle(healed)
		leader = standby
	}
	if got := peak(); got != limit {
		t.Errorf("at most %d nodes were tainted at once, want %d", got, limit)
	}
}
