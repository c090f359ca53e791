package faults_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// fleet is a pool under one rule of each sort. A node's condition and its agent's pod always agree.
type fleet struct {
	*harness.Env
	plain, once, timed, limited, checked *harness.Rule
	nodes                                []string
	passing                              map[string]bool
}

const fleetLimit = 4

func newFleet(e *harness.Env) *fleet {
	rule := func(name string) *harness.Rule { return harness.Unlimited(harness.NewRule(name, "fleet")) }
	f := &fleet{
		e, rule("plain"), rule("once"), rule("timed"), rule("limited"), rule("checked"),
		e.CreatePool("fleet", 20), map[string]bool{},
	}
	f.once.Spec.EnforcementMode, f.once.Spec.RearmOnReboot = v1alpha1.EnforcementModeBootstrapOnly, true
	f.timed.Spec.ReleaseAfter, f.timed.Spec.HoldAfter = span(200*time.Millisecond), span(200*time.Millisecond)
	f.timed.Spec.Deadline = &v1alpha1.Deadline{After: *span(time.Second)}
	f.timed.Spec.Conditions[0].MaxHeartbeatAge = span(time.Hour)
	f.limited.Spec.MaxHeld = new(intstr.FromInt32(fleetLimit))
	f.checked.Spec.Conditions = nil
	f.checked.Spec.Checks = []v1alpha1.Check{
		{Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: "agent"}},
	}
	agent := testcluster.NewDaemonSet("default", "agent", corev1.Toleration{Operator: corev1.TolerationOpExists})
	e.Create(agent, f.plain, f.once, f.timed, f.limited, f.checked)
	for _, node := range f.nodes {
		e.Create(testcluster.NewDaemonPod(agent, node))
	}
	return f
}

func (f *fleet) flip(node string) {
	f.passing[node] = !f.passing[node]
	status := map[bool]corev1.ConditionStatus{true: yes, false: no}[f.passing[node]]
	f.SetAgent(node, status)
	f.Must(f.SetPodReady(f.T.Context(), "default", "agent-"+node, status))
}

func TestKilledWhileConditionsFlip(t *testing.T) {
	f, random := newFleet(own(t)), dice()
	finish := f.RecordNodes()
	neverPasses, flipping := f.nodes[:fleetLimit+1], f.nodes[fleetLimit+1:]
	for range 10 {
		// The manager dies during a write, before or after the API server has it.
		var patches atomic.Int64
		fatal, stored, reached := 1+random.Int64N(20), random.IntN(2) == 0, make(chan struct{})
		f.Launch(f.Proxy(f.Account(), func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if !isNodePatch(r) || patches.Add(1) != fatal {
				apiServer.ServeHTTP(w, r)
				return
			}
			if stored {
				apiServer.ServeHTTP(w, r)
			}
			close(reached)
		}))
		f.Eventually("the manager has written enough", func() error {
			for range 4 {
				f.flip(pick(random, flipping...))
			}
			return harness.Want(patches.Load() >= fatal, "it has sent %d patches", patches.Load())
		})
		<-reached
		f.Manager.Kill()
	}

	f.RunManager()
	failing := slices.DeleteFunc(slices.Clone(f.nodes), func(node string) bool { return f.passing[node] })
	size, held := int32(len(f.nodes)), int32(len(failing))
	for _, rule := range []*harness.Rule{f.plain, f.timed, f.checked} {
		f.AwaitTainted("fleet", rule, failing...)
	}
	awaitCounts(f.Env, f.timed, v1alpha1.NodeCounts{Matched: size, Held: held, Overdue: held})
	awaitCounts(f.Env, f.limited, v1alpha1.NodeCounts{Matched: size, Held: fleetLimit})
	f.Eventually("the other rules are right too", f.checkTheRest)

	versions := finish()
	f.Must(harness.Want(harness.MostTainted(versions, f.limited) == fleetLimit, "maxHeld was passed"))
	for before, after := range steps(versions) {
		kept := !slices.ContainsFunc(before.Spec.Taints, func(taint corev1.Taint) bool {
			return !harness.HasTaint(after, taint)
		})
		f.Must(harness.Want(kept || !slices.Contains(neverPasses, after.Name),
			"%s never passed, and went from %v to %v", after.Name, before.Spec.Taints, after.Spec.Taints))
	}
}

// checkTheRest covers what depends on the order in which the manager saw the changes.
func (f *fleet) checkTheRest() error {
	for _, node := range f.Pool("fleet") {
		_, marked := node.Annotations[v1alpha1.CompletionMarkerPrefix+string(f.once.UID)]
		overdue, passing := node.Labels[v1alpha1.OverdueLabel] == "true", f.passing[node.Name]
		heldOnce := harness.HasTaint(&node, harness.TaintOf(f.once))
		if marked == heldOnce || overdue == passing || passing && len(node.Spec.Taints) > 0 {
			return fmt.Errorf("node %s (passing: %t) has %v, %v and %v",
				node.Name, passing, node.Spec.Taints, node.Labels, node.Annotations)
		}
	}
	return nil
}

func TestChangesWhileTheManagerIsDown(t *testing.T) {
	e := own(t)
	e.RunManager()
	rules := map[string]*harness.Rule{}
	for _, name := range []string{"relabelled", "deleted", "forced", "again", "untouched"} {
		rules[name] = harness.NewRule(name, name)
		e.Create(rules[name], harness.NewNode(name, name))
	}
	for _, rule := range rules {
		awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 1, Held: 1})
	}
	e.Manager.Kill()
	untouched := e.Rule("untouched")
	finish := e.RecordNodes()

	e.Relabel("relabelled", "elsewhere")
	e.Create(harness.NewNode("not-yet-adopted", "deleted", harness.TaintOf(rules["deleted"])))
	e.Must(e.Client.Delete(t.Context(), rules["deleted"]))
	forceOff(e, rules["forced"])
	forceOff(e, rules["again"])
	e.Create(harness.NewRule("again", "again"))
	e.RunManager()

	for _, name := range []string{"relabelled", "deleted", "not-yet-adopted", "forced"} {
		e.Eventually("nothing is left on "+name, func() error {
			node := e.Node(name)
			return harness.Want(len(node.Spec.Taints)+len(node.Annotations) == 0,
				"it has %v and %v", node.Spec.Taints, node.Annotations)
		})
	}
	e.AwaitGone(rules["deleted"])
	awaitCounts(e, rules["again"], v1alpha1.NodeCounts{Matched: 1, Held: 1})
	e.AwaitMetric("node_readiness_rule_ready", map[string]string{"rule": "untouched"}, 1)
	for _, node := range finish() {
		e.Must(harness.Want(len(node.Spec.Taints) == 1 || node.Name != "again" && node.Name != "untouched",
			"%s lost its taint for a moment", node.Name))
	}
	e.Must(harness.Want(e.Rule("untouched").ResourceVersion == untouched.ResourceVersion,
		"the restart wrote a rule in which nothing had changed"))
}
