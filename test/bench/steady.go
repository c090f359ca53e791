package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const (
	steadyChanges, steadyGap = 30, 1500 * time.Millisecond
	// statusLag is how late a status may be.
	statusLag = 15 * time.Second
	flips     = 100
)

// runSteady measures what everyday changes cost in status and events.
func runSteady(ctx context.Context, o options, t *table) error {
	o.nodes = o.scaled(500)
	return withRig(ctx, o, func(r *rig) {
		r.each(r.nodes, func(i int) error { return r.report(i, true) })
		r.createRules()
		r.startManager()
		r.awaitMetric("node_readiness_rule_ready", float64(r.rules))
		r.awaitQuiet()
		r.sleep(statusLag)
		r.joinAndLeave(t)
		r.flip(t)
	})
}

// statusWrites follows the rules.
type statusWrites struct {
	mu            sync.Mutex
	count, bytes  int
	last          map[string]time.Time
	first         time.Time
	longestGap    time.Duration
	invalidBypass time.Time
}

func (r *rig) followStatus() *statusWrites {
	var list v1alpha1.NodeReadinessRuleList
	r.check(r.cluster.Client.List(r.ctx, &list))
	writes := &statusWrites{last: map[string]time.Time{}}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	watcher, err := r.cluster.Client.Watch(r.ctx, &list, from)
	if r.check(err) {
		go func() {
			for event := range watcher.ResultChan() {
				if rule, ok := event.Object.(*v1alpha1.NodeReadinessRule); ok {
					writes.note(rule)
				}
			}
		}()
	}
	return writes
}

func (w *statusWrites) note(rule *v1alpha1.NodeReadinessRule) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.count, w.bytes = w.count+1, w.bytes+len(mustJSON(rule))
	if last, seen := w.last[rule.Name]; seen {
		w.longestGap = max(w.longestGap, now.Sub(last))
	} else {
		w.first = now // That of the last rule to get its first write.
	}
	w.last[rule.Name] = now
	bypass := meta.FindStatusCondition(rule.Status.Conditions, v1alpha1.ConditionBypassed)
	if bypass != nil && bypass.Reason == v1alpha1.ReasonInvalidBypass && w.invalidBypass.IsZero() {
		w.invalidBypass = now
	}
}

// change has a ready node join, or the last one leave.
func (r *rig) change(i int) {
	node := newNode(r.nodes+i/2, 0)
	node.Status.Conditions = append(node.Status.Conditions, conditions(r.rules, r.ready)...)
	if i%2 == 0 {
		_, err := r.client.CoreV1().Nodes().Create(r.ctx, node, metav1.CreateOptions{})
		r.check(err)
	} else {
		r.check(r.client.CoreV1().Nodes().Delete(r.ctx, nodeName(i/2%r.nodes), metav1.DeleteOptions{}))
	}
	r.sleep(steadyGap)
}

func (r *rig) joinAndLeave(t *table) {
	writes, cpu, start := r.followStatus(), r.managerCPU(), time.Now()
	for i := range steadyChanges {
		r.change(i)
	}
	r.sleep(statusLag)
	t = t.under("%d nodes, one joins or leaves every 1.5 s for 45 s", r.nodes)
	t.add("CPU", "", "", (r.managerCPU() - cpu).Seconds(), 1.7, " s")
	writes.mu.Lock()
	t.add("status writes", "", "", float64(writes.count), 54, "")
	t.add("bytes of them", "", "", float64(writes.bytes)/1e6, 11.6, " MB")
	t.add("the first change shows in every rule", "", "", writes.first.Sub(start).Seconds(), 2, " s")
	t.add("longest time between two writes", "", "", writes.longestGap.Seconds(), statusLag.Seconds(), " s")
	writes.mu.Unlock()

	// The second of these changes has the status wait, and the annotation turns a condition meanwhile.
	r.change(steadyChanges)
	r.change(steadyChanges + 2)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"soon"}}}`, v1alpha1.BypassAnnotation)
	start = time.Now()
	r.check(r.cluster.Client.Patch(r.ctx, newRule(0), client.RawPatch(types.MergePatchType, patch)))
	r.sleep(statusLag)
	writes.mu.Lock()
	defer writes.mu.Unlock()
	t.add("a change of a condition shows", "", "", writes.invalidBypass.Sub(start).Abs().Seconds(), 2, " s")
}

func (r *rig) flip(t *table) {
	node := r.nodes + steadyChanges/2
	for i := range flips {
		ready := i%2 == 1
		r.check(r.report(node, ready))
		r.taints.await(func() bool { return r.taints.byNode[nodeName(node)].none == ready })
	}
	r.awaitQuiet()
	events, err := r.client.CoreV1().Events(corev1.NamespaceDefault).List(r.ctx,
		metav1.ListOptions{FieldSelector: "involvedObject.name=" + nodeName(node)})
	if r.check(err) {
		t.add(fmt.Sprintf("One node flips %d times: Event objects", flips), "", "", float64(len(events.Items)), 25, "")
	}
}
