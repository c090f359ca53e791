package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	singleSamples = 21
	// singlePause lets the status writes of one change end before the next.
	singlePause = 1500 * time.Millisecond
	// The idle case counts writes for idleWindow, from idleAfter on, at heartbeatRate a second.
	idleAfter, idleWindow = 30 * time.Second, 15 * time.Second
	heartbeatRate         = 50
	sweepSamples          = 200
)

// times is what one run measured.
type times struct{ rollOut, burst, single time.Duration }

// result is one cluster size.
type result struct {
	nodes               int
	floor, ours         times
	burstCPU, singleCPU time.Duration
}

// runConditions runs the cases in which rules wait for node conditions.
func runConditions(ctx context.Context, o options, t *table) (result, error) {
	res := result{nodes: o.nodes}
	err := withRig(ctx, o, func(r *rig) {
		res.floor = r.floor()
		r.startManager()
		res.ours.rollOut = r.timed("roll-out", func() {
			for i := range r.rules {
				r.check(r.cluster.Client.Create(r.ctx, newRule(i)))
			}
			r.awaitAllHeld()
		})
		t.ratio(fmt.Sprintf("Roll-out of %d rules, until every node is tainted", r.rules),
			res.ours.rollOut, res.floor.rollOut, 3)
		r.awaitQuiet()
		r.startManager() // The start that takes most memory is one with every node held.
		r.awaitQuiet()
		if r.has("plugin") {
			r.plugin(t)
		}
		r.ourBurst(&res, t)
		if r.has("single") || r.has("scale") {
			r.ourSingles(&res, t)
		}
		if r.has("sweep") {
			r.sweep(t)
		}
		if r.has("recovery") {
			r.recovery(t)
		}
		t.add("Peak resident memory, start-up included", "", "", r.notePeak(), 100, " MiB")
	})
	return res, err
}

func (r *rig) floor() (floor times) {
	stop := startFloor(r, r.source("nodes", ""), 1, func(node *corev1.Node) readiness {
		return readiness{node.Name, slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return string(c.Type) == conditionOf(0) && c.Status == corev1.ConditionTrue
		})}
	})
	floor.rollOut = r.timed("floor roll-out", r.bareRollOut)
	floor.burst = r.timed("floor burst", r.burst)
	if r.has("single") {
		r.holdSome(singleSamples)
		floor.single = r.singles()
	}
	stop()
	r.each(r.nodes, func(i int) error { return r.report(i, corev1.ConditionFalse) })
	return floor
}

func (r *rig) bareRollOut() {
	r.each(r.nodes, func(i int) error { return r.barePatch(readiness{node: nodeName(i)}) })
	r.awaitAllHeld()
}

func (r *rig) awaitAllHeld() { r.taints.await(func() bool { return r.taints.all == r.nodes }) }

func (r *rig) awaitAllReleased() { r.taints.await(func() bool { return r.taints.none == r.nodes }) }

func (r *rig) burst() {
	r.each(r.nodes, func(i int) error { return r.report(i, corev1.ConditionTrue) })
	r.awaitAllReleased()
}

func (r *rig) ourBurst(res *result, t *table) {
	before, cpu := r.requests(), r.managerCPU()
	res.ours.burst = r.timed("burst", r.burst)
	t.ratio("Burst: every node turns ready, until the last is released", res.ours.burst, res.floor.burst, 1.5)
	if r.has("idle") {
		r.idle(t)
	}
	r.awaitQuiet()
	res.burstCPU = (r.managerCPU() - cpu) / time.Duration(r.nodes)
	writes := r.requests().nodeWrites() - before.nodeWrites()
	t.add("Node writes per change", fmt.Sprintf("%.0f writes", writes), fmt.Sprintf("%d changes", r.nodes),
		writes/float64(r.nodes), 1.05, "")
}

// idle must follow the last change at once.
func (r *rig) idle(t *table) {
	beating, stop := context.WithCancel(r.ctx)
	var heart sync.WaitGroup
	heart.Go(func() {
		ticks := time.Tick(time.Second / heartbeatRate)
		for i := 0; beating.Err() == nil; i++ {
			heartbeat := testcluster.Condition(string(corev1.NodeReady), corev1.ConditionTrue)
			r.check(r.patchConditions(i%r.nodes, []corev1.NodeCondition{heartbeat}))
			<-ticks
		}
	})
	r.sleep(idleAfter)
	before := r.requests().controllerWrites()
	r.sleep(idleWindow)
	t.add("Writes from 30 s after the last change, under heartbeats", "", "",
		r.requests().controllerWrites()-before, 0, "")
	stop()
	heart.Wait()
}

// spread picks the i-th of n nodes from all over the cluster.
func (r *rig) spread(i, n int) int { return i * r.nodes / n }

func (r *rig) holdSome(n int) {
	r.each(n, func(i int) error { return r.report(r.spread(i, n), corev1.ConditionFalse) })
	r.taints.await(func() bool { return r.taints.all == n })
	r.awaitQuiet()
}

// release times one node, from sending its conditions to seeing its taints gone.
func (r *rig) release(node int) time.Duration {
	start, name := time.Now(), nodeName(node)
	r.check(r.report(node, corev1.ConditionTrue))
	r.taints.await(func() bool { return r.taints.byNode[name].none })
	return time.Since(start)
}

func (r *rig) singles() time.Duration {
	samples := make([]time.Duration, singleSamples)
	for i := range samples {
		samples[i] = r.release(r.spread(i, singleSamples))
		r.sleep(singlePause)
	}
	return percentile(samples, 0.5)
}

func (r *rig) ourSingles(res *result, t *table) {
	r.holdSome(singleSamples)
	cpu := r.managerCPU()
	res.ours.single = r.singles()
	res.singleCPU = (r.managerCPU() - cpu) / singleSamples
	if r.has("single") {
		t.ratio("One node in a quiet cluster, median", res.ours.single, res.floor.single, 1.5)
	}
}

// sweep releases nodes one after another for as long as a new rule is tainting all of them.
func (r *rig) sweep(t *table) {
	n := min(sweepSamples, r.nodes)
	r.holdSome(n)
	swept := make(chan time.Duration, 1)
	go func() {
		swept <- r.timed("sweep", func() {
			r.check(r.cluster.Client.Create(r.ctx, newRule(r.rules)))
			r.taints.await(func() bool { return r.taints.extra == r.nodes })
		})
	}()
	r.taints.await(func() bool { return r.taints.extra > 0 })
	// From the far end, so that the sweep itself reaches few of them first.
	samples := []time.Duration{r.release(r.spread(n-1, n))}
	for i := n - 2; i >= 0 && len(swept) == 0; i-- {
		samples = append(samples, r.release(r.spread(i, n)))
	}
	t.ratio(fmt.Sprintf("One node during a new rule's sweep, p99 of %d, against the sweep", len(samples)),
		percentile(samples, 0.99), <-swept, 0.05)
	r.awaitQuiet()
}
