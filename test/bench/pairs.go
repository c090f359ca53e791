package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// runPairs has nodes join at once under a test in pairs. Meanwhile two others fail and recover in turn: one under
// another rule, and one for the floor.
func runPairs(ctx context.Context, o options, t *table) error {
	size := o.nodes / joiningShare &^ 1
	o.nodes, o.rules, o.startUpTaint, o.asInPod = 0, 1, true, true
	return withRig(ctx, o, func(r *rig) {
		r.createTestRule(&v1alpha1.Pair{})
		ours, floor := size, size+1
		r.createLoneNode(ours, "lone")
		r.createLoneNode(floor, "floor")
		other := newRule(0)
		other.Name = "other"
		other.Spec.NodeSelector.MatchLabels["pool"] = "lone"
		r.check(r.cluster.Client.Create(r.ctx, other))
		defer r.startPoolFloor()()
		kubelets := r.runKubelets(func(pod *corev1.Pod, _ int64) {
			r.awaitRunning(strings.TrimSuffix(pod.Name, "-rank1"))
			r.check(r.cluster.EndPod(r.ctx, pod, 0, ""))
		})
		r.startEnforcing(2)

		samples := map[int][]time.Duration{}
		r.step(fmt.Sprintf("%d nodes join", size), func() {
			go r.each(size, r.createNode)
			for joined := false; !joined && r.ctx.Err() == nil; r.taints.update(func() { joined = r.taints.none == size+2 }) {
				for _, node := range []int{ours, floor} {
					samples[node] = append(samples[node], r.hold(node))
					r.release(node)
					r.sleep(closeGap)
				}
			}
		})
		r.awaitQuiet()
		r.requirePassedTasks(size / 2)
		if r.ctx.Err() != nil {
			return
		}
		t := t.under("%d nodes join in pairs", size)
		t.add("test pods for each", "", "", float64(kubelets.started.Load())/float64(size), 1, "")
		t.ratio(fmt.Sprintf("a taint under another rule, median of %d", len(samples[ours])),
			median(samples[ours]), median(samples[floor]), 1.5)
		progress("  the slowest took %s, and the floor's %s", short(percentile(samples[ours], 1)), short(percentile(samples[floor], 1)))
		r.addMemory(t, podMemory)
	})
}

// startPoolFloor has the floor look after the nodes of the pool "floor", which no rule selects.
func (r *rig) startPoolFloor() (stop func()) {
	return startFloor(r, source(r.floorClient, "nodes", "pool=floor"), 1, func(node *corev1.Node) readiness {
		return readiness{node.Name, r.isReady(node)}
	})
}

// createLoneNode stores a node that is ready.
func (r *rig) createLoneNode(i int, pool string) {
	node := newNode(i, 0)
	node.Labels["pool"] = pool
	node.Status.Conditions = append(node.Status.Conditions, conditions(r.rules, r.ready)...)
	_, err := r.client.CoreV1().Nodes().Create(r.ctx, node, metav1.CreateOptions{})
	r.check(err)
}

// hold times one node, from sending its failing conditions to seeing its taints.
func (r *rig) hold(node int) time.Duration {
	start, name := time.Now(), nodeName(node)
	r.check(r.report(node, false))
	r.taints.await(func() bool { return r.taints.byNode[name].all })
	return time.Since(start)
}
