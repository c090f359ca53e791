package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	// The close samples take longer than the time between two writes of a status, so they meet their share of those.
	closeSamples, singleSamples = 100, 21
	closeGap, singlePause       = 200 * time.Millisecond, 1500 * time.Millisecond
	// The idle case counts writes for idleWindow, from idleAfter on, at heartbeatRate a second.
	idleAfter, idleWindow = 30 * time.Second, 15 * time.Second
	heartbeatRate         = 50
	sweepSamples          = 200
)

// times is what one run measured.
type times struct {
	rollOut, burst time.Duration
	// ownWait is the p99 of a node's wait in the burst. close is the median of changes closeGap apart.
	ownWait, close, single time.Duration
}

// runs has the times of each.
type runs []times

func (rs runs) all(of func(times) time.Duration) (samples []time.Duration) {
	for _, run := range rs {
		samples = append(samples, of(run))
	}
	return samples
}

func rollOutOf(t times) time.Duration { return t.rollOut }
func burstOf(t times) time.Duration   { return t.burst }
func ownWaitOf(t times) time.Duration { return t.ownWait }
func closeOf(t times) time.Duration   { return t.close }

// result is one cluster size.
type result struct {
	nodes               int
	floor, ours         runs
	burstCPU, singleCPU time.Duration
}

// runConditions runs the cases in which rules wait for node conditions. The last run also has those cases
// that are measured once.
func runConditions(ctx context.Context, o options, t *table) (result, error) {
	res := result{nodes: o.nodes}
	err := withRig(ctx, o, func(r *rig) {
		// Not measured: the load's first reports add to a node's managed fields, which makes every later write dearer.
		r.floor(nil)
		var peaks []float64
		for run := range r.runs {
			r.cases, r.peak = nil, 0
			once := newTable()
			if run == r.runs-1 {
				r.cases, once = o.cases, t
			}
			r.reset()
			res.floor = append(res.floor, r.floor(r.floorSingles))
			r.reset()
			ours := r.ours(&res, once)
			res.ours = append(res.ours, ours)
			peaks = append(peaks, r.notePeak())
			progress("run %d: floor %+v, ours %+v, %.1f MiB", run+1, res.floor[run], ours, peaks[run])
		}
		compare := func(measure string, of func(times) time.Duration, limit float64) {
			t.ratioOfRuns(measure, res.ours.all(of), res.floor.all(of), limit)
		}
		compare(fmt.Sprintf("Roll-out of %d rules, until every node is tainted", r.rules), rollOutOf, 1.15)
		compare("Burst: every node turns ready, until the last is released", burstOf, 1.1)
		compare("A node's own wait in the burst, p99", ownWaitOf, 2)
		compare("Lone changes 200 ms apart, median", closeOf, 1.15)
		t.add("Peak resident memory, start-up included", fmt.Sprintf("%.0f to %.0f MiB", slices.Min(peaks), slices.Max(peaks)),
			"", median(peaks), 64, " MiB")
		if last := r.runs - 1; r.has("single") {
			t.ratio("One node in a quiet cluster, median", res.ours[last].single, res.floor[last].single, 1.5)
		}
		if r.has("sweep") {
			r.sweep(t)
		}
		if r.has("recovery") {
			r.recovery(t)
		}
	})
	return res, err
}

// runOneByOne is the roll-out and the burst as a person's script would have them: it applies one rule after another, and
// the floor has no more requests in flight than the load.
func runOneByOne(ctx context.Context, o options, t *table) error {
	o.cases, o.floorWorkers, o.ruleGap = nil, loadWorkers, 200*time.Millisecond
	_, err := runConditions(ctx, o, t.under("One rule after another"))
	return err
}

// reset leaves no rule, no manager, no taint and no node that is ready.
func (r *rig) reset() {
	r.removeRules()
	r.peak = 0
	node, err := r.client.CoreV1().Nodes().Get(r.ctx, nodeName(0), metav1.GetOptions{})
	if r.check(err) && r.isReady(node) {
		r.ready = opposite(r.ready)
	}
}

func (r *rig) isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return string(c.Type) == conditionOf(0) && c.Status == r.ready
	})
}

// floor calls then, if it is not nil, after the burst and while the floor still runs.
func (r *rig) floor(then func(*times)) (floor times) {
	stop := startFloor(r, source(r.floorClient, "nodes", ""), 1, func(node *corev1.Node) readiness {
		return readiness{node.Name, r.isReady(node)}
	})
	defer stop()
	end := r.measure("floor-roll-out")
	floor.rollOut = r.timed("floor roll-out", r.bareRollOut)
	end()
	end = r.measure("floor-burst")
	floor.burst, floor.ownWait = r.burst()
	end()
	if then != nil {
		then(&floor)
	}
	return floor
}

func (r *rig) floorSingles(floor *times) {
	floor.close = r.singles(closeSamples, closeGap)
	if r.has("single") {
		floor.single = r.singles(singleSamples, singlePause)
	}
}

func (r *rig) ours(res *result, t *table) (ours times) {
	r.startManager()
	end := r.measure("roll-out")
	ours.rollOut = r.timed("roll-out", func() {
		r.createRules()
		r.awaitAllHeld()
	})
	end()
	r.awaitQuiet()
	r.saveProfile("heap-after-roll-out", "heap?gc=1")
	r.startManager() // The start that takes most memory is one with every node held.
	r.awaitMetric("node_readiness_rule_ready", float64(r.rules))
	if r.has("plugin") {
		r.plugin(t)
	}

	before, cpu := r.requests(), r.managerCPU()
	end = r.measure("burst")
	ours.burst, ours.ownWait = r.burst()
	end()
	r.saveProfile("heap-after-burst", "heap?gc=1")
	if r.has("idle") {
		t.add("Writes from 30 s after the last change, under heartbeats", "", "", r.idleWrites(), 0, "")
	}
	r.awaitQuiet()
	res.burstCPU = (r.managerCPU() - cpu) / time.Duration(r.nodes)
	writes := r.requests().nodeWrites() - before.nodeWrites()
	t.add("Node writes per change", fmt.Sprintf("%.0f writes", writes), fmt.Sprintf("%d changes", r.nodes),
		writes/float64(r.nodes), 1.05, "")

	ours.close = r.singles(closeSamples, closeGap)
	if r.has("single") || r.has("scale") {
		cpu = r.managerCPU()
		ours.single = r.singles(singleSamples, singlePause)
		res.singleCPU = (r.managerCPU() - cpu) / singleSamples
	}
	return ours
}

// measure begins a step. Its end logs where the time went, and with -profile saves profiles. The floor runs in the
// benchmark's process.
func (r *rig) measure(step string) (end func()) {
	awaitProfiles := r.profileCPU(step)
	before, cpuBefore := r.requests(), r.cpuTimes()
	return func() {
		cpu, now := r.cpuTimes().since(cpuBefore), r.requests()
		nodeWrites := now.nodeWrites() - before.nodeWrites()
		progress("  %.0f node writes, %.0f other writes; CPU: %s; %s",
			nodeWrites, now.controllerWrites()-before.controllerWrites()-nodeWrites, cpu, r.describeMemory())
		awaitProfiles()
	}
}

// bareRollOut starts when the last rule would have been created.
func (r *rig) bareRollOut() {
	r.sleep(time.Duration(r.rules-1) * r.ruleGap)
	workqueue.ParallelizeUntil(r.ctx, r.floorWorkers, r.nodes, func(i int) {
		r.check(r.barePatch(readiness{node: nodeName(i)}))
	})
	r.awaitAllHeld()
}

func (r *rig) awaitAllHeld() { r.taints.await(func() bool { return r.taints.all == r.nodes }) }

func (r *rig) awaitAllReleased() { r.taints.await(func() bool { return r.taints.none == r.nodes }) }

// burst also returns the p99 of the time from the answer to a node's report until its release.
func (r *rig) burst() (took, ownWait time.Duration) {
	reported, waits := make([]time.Time, r.nodes), make([]time.Duration, r.nodes)
	took = r.timed("burst", func() {
		r.each(r.nodes, func(i int) error {
			defer func() { reported[i] = time.Now() }()
			return r.report(i, true)
		})
		r.awaitAllReleased()
	})
	r.taints.update(func() {
		for i := range waits {
			waits[i] = r.taints.changedAt[nodeName(i)].Sub(reported[i])
		}
	})
	return took, percentile(waits, 0.99)
}

// idleWrites must follow the last change at once.
func (r *rig) idleWrites() float64 {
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
	writes := r.requests().controllerWrites() - before
	stop()
	heart.Wait()
	return writes
}

// spread picks the i-th of n nodes from all over the cluster.
func (r *rig) spread(i, n int) int { return i * r.nodes / n }

func (r *rig) holdSome(n int) {
	r.each(n, func(i int) error { return r.report(r.spread(i, n), false) })
	r.taints.await(func() bool { return r.taints.all == n })
	r.awaitQuiet()
}

// release times one node, from sending its conditions to seeing its taints gone.
func (r *rig) release(node int) time.Duration {
	start, name := time.Now(), nodeName(node)
	r.check(r.report(node, true))
	r.taints.await(func() bool { return r.taints.byNode[name].none })
	return time.Since(start)
}

// singles holds some nodes, releases them one by one with a pause after each, and returns the median time.
func (r *rig) singles(n int, pause time.Duration) time.Duration {
	r.holdSome(n)
	samples := make([]time.Duration, n)
	for i := range samples {
		samples[i] = r.release(r.spread(i, n))
		r.sleep(pause)
	}
	return median(samples)
}

// sweep releases nodes one after another for as long as a new rule is tainting all of them.
func (r *rig) sweep(t *table) {
	n := min(sweepSamples, r.nodes)
	r.holdSome(n)
	swept := make(chan time.Duration, 1)
	go func() {
		swept <- r.timed("sweep", func() {
			r.check(r.cluster.Client.Create(r.ctx, r.newRule(r.rules)))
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
