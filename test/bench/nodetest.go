package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	// testLength is the least time for which a pod runs.
	testLength = time.Second
	// joiningShare is how much smaller this case is than the others.
	joiningShare = 5
)

// runNodeTests has nodes join under a rule with one test, and counts what that costs.
func runNodeTests(ctx context.Context, o options, t *table) error {
	size := o.nodes / joiningShare
	o.nodes, o.rules, o.scheduler, o.startUpTaint = 0, 1, true, true
	return withRig(ctx, o, func(r *rig) {
		rule := r.createTestRule(nil)
		runs := r.runTestPods()
		r.startManager()
		r.awaitEnforced(rule)
		r.awaitQuiet()

		before := r.requests()
		took := r.timed("joining", func() {
			r.each(size, r.createNode)
			r.taints.await(func() bool { return r.taints.none == size })
		})
		r.awaitQuiet()
		after := r.requests()
		left, err := r.client.CoreV1().Pods(testcluster.TestNamespace).List(r.ctx, metav1.ListOptions{})
		if r.check(err) && (runs.Load() != int64(size) || len(left.Items) > 0) {
			r.fail(fmt.Errorf("%d nodes had %d test runs, and %d pods are left", size, runs.Load(), len(left.Items)))
		}

		r.requirePassedTasks(size)

		perNode := func(what string, writes, limit float64) {
			t.add(what+" writes per joining node with one test", fmt.Sprintf("%.0f writes", writes),
				fmt.Sprintf("%d nodes in %s", size, short(took)), writes/float64(size), limit, "")
		}
		perNode("Node", after.nodeWrites()-before.nodeWrites()-float64(size), 3) // Less the load's own creates.
		perNode("Pod", after.podWrites()-before.podWrites(), 2)
		perNode("Task", after.taskWrites()-before.taskWrites(), 4)
		t.add("test check: peak resident memory", "", "", r.notePeak(), 128, " MiB")
	})
}

func (r *rig) requirePassedTasks(want int) {
	var tasks v1alpha1.NodeReadinessTaskList
	r.check(r.cluster.Client.List(r.ctx, &tasks))
	phases := map[v1alpha1.TaskPhase]int{}
	for _, task := range tasks.Items {
		phases[task.Status.Phase]++
	}
	if len(phases) != 1 || phases[v1alpha1.TaskSucceeded] != want {
		r.fail(fmt.Errorf("there are the tasks %v, and %d should have succeeded", phases, want))
	}
}

func (r *rig) createTestRule(pair *v1alpha1.Pair) *v1alpha1.NodeReadinessRule {
	r.check(r.cluster.AllowTests(r.ctx))
	template := testcluster.NewPodTemplate("smoke")
	r.check(r.cluster.Client.Create(r.ctx, template))
	rule := newRule(0)
	rule.Spec.Conditions, rule.Spec.Checks = nil, []v1alpha1.Check{
		{Name: "smoke", Test: &v1alpha1.TestCheck{Namespace: template.Namespace, PodTemplate: template.Name, Pair: pair}},
	}
	r.check(r.cluster.Client.Create(r.ctx, rule))
	return rule
}

// runTestPods stands in for the kubelets: each pod that the scheduler binds runs, and then succeeds.
func (r *rig) runTestPods() (runs *atomic.Int64) {
	runs = &atomic.Int64{}
	type placement struct {
		name, node string
		uid        types.UID
	}
	place := func(pod *corev1.Pod) placement { return placement{pod.Name, pod.Spec.NodeName, pod.UID} }
	follow(r.ctx, source(r.observerClient, "pods", ""), place, func(_, after *placement) {
		if after.node == "" {
			return
		}
		runs.Add(1)
		go func() {
			pod := testcluster.NewPod(testcluster.TestNamespace, after.name, after.node, nil)
			pod.UID = after.uid
			r.check(r.cluster.StartPod(r.ctx, pod))
			r.awaitRunning(after.name)
			r.check(r.cluster.EndPod(r.ctx, pod, 0, ""))
		}()
	})
	return runs
}

// awaitRunning waits until a task says that its pod runs, as it does for any real test. A busy manager would skip that
// write for a pod that has ended already.
func (r *rig) awaitRunning(name string) {
	var task v1alpha1.NodeReadinessTask
	for r.ctx.Err() == nil && task.Status.StartedAt == nil && !task.Status.Phase.Finished() {
		r.sleep(testLength)
		r.check(r.cluster.Client.Get(r.ctx, client.ObjectKey{Name: name}, &task))
	}
}
