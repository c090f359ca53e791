package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	everythingMemory = 110 // MiB
	loneSamples      = 300
	lonePause        = 100 * time.Millisecond
)

// runEverything has all features on at once. Every node is due for a second test that waits for nothing, and that runs
// on a twentieth of them at a time.
func runEverything(ctx context.Context, o options, t *table) error {
	const special = 3
	if o.rules < special {
		return errors.New("the case everything needs 3 rules or more")
	}
	return withFleet(ctx, o, func(f *fleet) {
		atOnce := int64(f.scaled(250))
		f.createEverything(atOnce)
		f.seed()
		// The first round of tests passes, and the next stays running.
		kubelets := f.runKubelets(func(pod *corev1.Pod, number int64) {
			if number <= atOnce {
				f.pass(pod, number)
			}
		})
		start := func() {
			f.startManager(evaluationFlag)
			f.awaitMetric("node_readiness_rule_ready", float64(f.rules))
			f.awaitEvaluations(v1alpha1.NodeStateAvailable)
			for f.ctx.Err() == nil && kubelets.started.Load() < 2*atOnce {
				f.sleep(time.Second)
			}
			f.awaitQuiet()
		}
		f.step("a start, with evaluations to write and tests to run", start)
		f.step("pods change, and a tenth of the nodes fail and recover", func() {
			replaced := make(chan float64)
			go func() { replaced <- f.replaceWork() }()
			f.failAndRecover(f.nodes / 10)
			progress("  %.0f changes of pods a second", <-replaced)
			f.awaitQuiet()
		})
		f.saveProfile("heap-with-everything", "heap?gc=1")
		t := t.under("Everything on, beside %d pods", f.nodes*podsPerNode)
		f.step("lone changes", func() { f.loneChanges(t) })
		f.step("the plugin", func() { f.readTasks(t) })
		f.step("a restart", start)
		f.addMemory(t, everythingMemory)
		if f.cgroup != "" {
			t.add("times that a rule's checks turned unknown for lack of memory", "", "", f.memoryEvents(), 0, "")
		}
	})
}

func (f *fleet) createEverything(testsAtOnce int64) {
	f.check(f.cluster.InstallEvaluations(f.ctx, testcluster.RepoPath(testcluster.EvaluationCRDFile)))
	f.check(f.cluster.ApplyFiles(f.ctx, testcluster.RepoPath("config/components/replace/role.yaml")))
	repaired := f.newRule(0)
	repaired.Spec.Repair = &v1alpha1.Repair{Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot, v1alpha1.RepairReplace}}
	f.addTest(repaired, "burn-in", v1alpha1.TestCheck{}, dueAndBusy)
	// Retests take half of the places.
	quick := v1alpha1.TestCheck{
		WaitFor: v1alpha1.WaitForNothing, MaxConcurrent: new(int32(2 * testsAtOnce)), Timeout: &metav1.Duration{Duration: time.Hour},
	}
	f.addTest(f.newRule(1), "health", quick, func(int) bool { return true })
	for i := range criticalDaemonSets {
		agent := f.createDaemonSet(fmt.Sprint("team-", i), fmt.Sprint("agent-", i))
		f.check(f.cluster.Backdate(f.ctx, agent, day))
		f.agents = append(f.agents, agent)
	}
	for i := 2; i < f.rules; i++ {
		rule := f.newRule(i)
		if i == 2 {
			rule.Spec.Checks = []v1alpha1.Check{criticalCheck()}
		}
		f.check(f.cluster.Client.Create(f.ctx, rule))
	}
}

// failAndRecover takes the first nodes. Their passes are the latest, so their turn for a test has not come.
func (f *fleet) failAndRecover(count int) {
	f.each(count, func(i int) error { return f.report(i, false) })
	f.taints.await(func() bool { return f.taints.all == count })
	f.each(count, func(i int) error { return f.report(i, true) })
	f.awaitAllReleased()
}

// loneChanges has one node after another fail and recover, in turn with one for the floor.
func (f *fleet) loneChanges(t *table) {
	f.createLoneNode(f.nodes, "floor")
	defer f.startPoolFloor()()
	defer func() { f.nodes++ }() // That node stays, and has an evaluation too.
	defer f.profileCPU("lone-changes")()
	const ours, floor = 0, 1
	var holds, quietHolds, releases [2][]time.Duration
	quietBefore := f.pause()
	for i := range min(loneSamples, f.nodes/10) {
		for whose, node := range []int{ours: i, floor: f.nodes} {
			took := f.hold(node)
			holds[whose] = append(holds[whose], took)
			if quietAfter := f.pause(); quietBefore && quietAfter {
				quietHolds[whose] = append(quietHolds[whose], took)
			}
			releases[whose] = append(releases[whose], f.release(node))
			quietBefore = f.pause()
		}
	}
	t.ratio(fmt.Sprintf("a lone release while tests run, median of %d", len(releases[ours])),
		median(releases[ours]), median(releases[floor]), 1.5)
	if min(len(quietHolds[ours]), len(quietHolds[floor])) < len(holds[ours])/4 {
		f.fail(errors.New("the API server was seldom quiet: is the machine busy?"))
		return
	}
	describe := func(whose int) string {
		return fmt.Sprintf("%s of %d; of all %d, p99 %s and median %s", short(percentile(quietHolds[whose], 0.99)),
			len(quietHolds[whose]), len(holds[whose]), short(percentile(holds[whose], 0.99)), short(median(holds[whose])))
	}
	t.add("from a failing condition to the taint on a quiet API server, p99", describe(ours), describe(floor),
		percentile(quietHolds[ours], 0.99).Seconds()*1000, 50, " ms")
}

// pause says whether the API server was quiet meanwhile. With 150,000 pods, it takes both cores for seconds each time
// that it collects its garbage.
func (f *fleet) pause() (quiet bool) {
	pid := f.cluster.APIServer().PID()
	before := f.cpuOf(pid)
	f.sleep(lonePause)
	return f.cpuOf(pid)-before < lonePause/2
}

// readTasks times the commands that sum tasks up.
func (f *fleet) readTasks(t *table) {
	kubectl, err := testcluster.Asset("kubectl")
	f.check(err)
	get := func(args ...string) time.Duration {
		return f.command(kubectl, append([]string{"get", "--cache-dir", filepath.Join(f.cluster.Dir, "kubectl")}, args...)...)
	}
	plugin, rule := filepath.Join(f.bin, "kubectl-readiness"), f.tests[0].rule.Name
	t.ratio("`history`, against `kubectl get nrtask,nre`", f.command(plugin, "history"), get("nrtask,nre"), 1.5)
	t.ratio("`results`, against `kubectl get nrtask` of its rule",
		f.command(plugin, "results", rule), get("nrtask", "--field-selector", "spec.rule="+rule), 1.5)
}

func (f *fleet) memoryEvents() float64 {
	events, err := f.client.CoreV1().Events(corev1.NamespaceDefault).List(f.ctx,
		metav1.ListOptions{FieldSelector: "reason=" + v1alpha1.ReasonMemoryLimitReached})
	if !f.check(err) {
		return math.NaN()
	}
	return float64(len(events.Items))
}
