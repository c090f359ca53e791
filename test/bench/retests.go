package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// freedNode is busy and due, until its work is ended.
const freedNode = 1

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
		for _, request := range all[before:] {
			if aboutNodes(request) {
				progress("  %s %s", request.Verb, request.RequestURI)
			}
		}
		t := t.under("Retests beside %d pods", f.nodes*podsPerNode)
		t.add("requests for nodes that are busy or not due", fmt.Sprintf("%d requests in all", len(all)-before),
			fmt.Sprintf("%.0f changes a second", rate), countRequests(all[before:], aboutNodes), 0, "")

		// This shows that the manager had its eye on the nodes, and that both counts can be more than 0.
		f.step("a node turns idle, and is tested", func() { f.freeAndAwaitPass() })
		since := f.audited(log)[len(all):]
		if kubelets.started.Load() != 1 || countRequests(since, aboutNodes) == 0 || countRequests(since, aboutPods) == 0 {
			f.fail(fmt.Errorf("one idle node had %d tests, and the requests %v", kubelets.started.Load(), since))
		}
		f.saveProfile("heap-with-retests", "heap?gc=1")
		f.addMemory(t, podMemory)
	})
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
