package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	everythingMemory = 110 // MiB
	// freedNode is busy and due, until its work is ended.
	freedNode = 1
)

// dueAndBusy is half of the nodes, none of which is idle.
func dueAndBusy(node int) bool { return node%2 == 1 }

func withFleet(ctx context.Context, o options, body func(*fleet)) error {
	nodes := o.nodes
	o.nodes, o.asInPod = 0, true
	return withRig(ctx, o, func(r *rig) {
		r.nodes = nodes
		r.check(r.cluster.AllowTests(r.ctx))
		body(&fleet{rig: r})
	})
}

// runRetests has every node either busy or not due, so that a rule with retest.every has nothing to do.
func runRetests(ctx context.Context, o options, t *table) error {
	log, err := newAuditLog()
	defer log.remove()
	if err != nil {
		return err
	}
	o.rules, o.apiServerArgs = 1, log.apiServerArgs()
	aboutPods := func(request audited) bool { return request.ObjectRef.Resource == "pods" }
	aboutNodes := func(request audited) bool { return !request.upkeep() }
	return withFleet(ctx, o, func(f *fleet) {
		f.createRules()
		f.step("a start with no test", func() { f.startEnforcing(1) })
		t.add("With no rule that needs them: requests for pods", "", "", countRequests(f.audited(log), aboutPods), 0, "")
		f.removeRules()

		f.addTest(f.newRule(0), "burn-in", v1alpha1.TestCheck{}, dueAndBusy)
		f.seed()
		kubelets := f.runKubelets(f.pass)
		f.step("a start", func() { f.startEnforcing(1) })
		before, rate := len(f.audited(log)), 0.0
		f.step("pods change", func() { rate = f.replaceWork() })
		f.awaitQuiet()
		all := f.audited(log)
		load := fmt.Sprintf("Retests beside %d pods", f.nodes*podsPerNode)
		t.add(load+": requests for nodes that are busy or not due", fmt.Sprintf("%d requests in all", len(all)-before),
			fmt.Sprintf("%.0f changes a second", rate), countRequests(all[before:], aboutNodes), 0, "")

		// This shows that the manager had its eye on the nodes, and that both counts can be more than 0.
		f.step("a node turns idle, and is tested", func() { f.freeAndAwaitPass() })
		since := f.audited(log)[len(all):]
		if kubelets.started.Load() != 1 || countRequests(since, aboutNodes) == 0 || countRequests(since, aboutPods) == 0 {
			f.fail(fmt.Errorf("one idle node had %d tests, and the requests %v", kubelets.started.Load(), since))
		}
		f.saveProfile("heap-with-retests", "heap?gc=1")
		f.addMemory(t, load, podMemory)
	})
}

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
		f.step("a restart", start)
		f.addMemory(t, fmt.Sprintf("Everything on, beside %d pods", f.nodes*podsPerNode), everythingMemory)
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

// startEnforcing starts a manager, and waits until it has nothing left to do.
func (r *rig) startEnforcing(rules int) {
	r.startManager()
	r.awaitMetric("node_readiness_rule_ready", float64(rules))
	r.awaitQuiet()
	r.sleep(statusLag)
}

func (r *rig) pass(pod *corev1.Pod, _ int64) {
	r.awaitRunning(pod.Name)
	r.checkUnlessGone(r.cluster.EndPod(r.ctx, pod, 0, "tflops=610"))
}

func (f *fleet) freeAndAwaitPass() {
	recordNow := func() string {
		node, err := f.client.CoreV1().Nodes().Get(f.ctx, nodeName(freedNode), metav1.GetOptions{})
		f.check(err)
		return node.Annotations[v1alpha1.RecordAnnotation]
	}
	before := recordNow()
	for f.endWork(freedNode); f.ctx.Err() == nil && recordNow() == before; {
		f.sleep(time.Second)
	}
	f.awaitAllReleased()
}

// failAndRecover takes the first nodes. Their passes are the latest, so their turn for a test has not come.
func (f *fleet) failAndRecover(count int) {
	f.each(count, func(i int) error { return f.report(i, false) })
	f.taints.await(func() bool { return f.taints.all == count })
	f.each(count, func(i int) error { return f.report(i, true) })
	f.awaitAllReleased()
}
