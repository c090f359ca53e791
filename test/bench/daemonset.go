package main

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	otherPodsPerNode   = 4
	criticalDaemonSets = 5
	// criticalLabel is on each DaemonSet that nodes wait for, and on its pods.
	criticalLabel = "example.com/node-critical"
)

// runDaemonSet gates every node on one DaemonSet, in a namespace that is full of other pods.
func runDaemonSet(ctx context.Context, o options, t *table) error {
	o.rules, o.startUpTaint = 1, true
	return withRig(ctx, o, func(r *rig) {
		agent := r.createAgent("default", "agent")
		r.createPods(r.nodes*otherPodsPerNode, func(i int) *corev1.Pod {
			labels := map[string]string{"app": "other"}
			return testcluster.NewPod(agent.Namespace, fmt.Sprint("other-", i), nodeName(i%r.nodes), labels)
		})
		ours, floor := r.agentBursts([]*appsv1.DaemonSet{agent}, v1alpha1.Check{
			Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: agent.Namespace, Name: agent.Name},
		})
		t.ratioOfRuns(fmt.Sprintf("DaemonSet check beside %d other pods: burst", r.nodes*otherPodsPerNode), ours, floor, 1.5)
		t.add("DaemonSet check: peak resident memory", "", "", r.notePeak(), 128, " MiB")
	})
}

// runDaemonSets gates every node on all DaemonSets with a label, each in a namespace of its own.
func runDaemonSets(ctx context.Context, o options, t *table) error {
	o.rules, o.startUpTaint = 1, true
	return withRig(ctx, o, func(r *rig) {
		agents := make([]*appsv1.DaemonSet, criticalDaemonSets)
		for i := range agents {
			agents[i] = r.createAgent(fmt.Sprint("team-", i), fmt.Sprint("agent-", i))
		}
		ours, floor := r.agentBursts(agents, criticalCheck())
		t.ratioOfRuns(fmt.Sprintf("daemonSets check of %d DaemonSets: burst", len(agents)), ours, floor, 1.25)
		t.add("daemonSets check: peak resident memory", "", "", r.notePeak(), 128, " MiB")
	})
}

func criticalCheck() v1alpha1.Check {
	selector := v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{criticalLabel: "true"}}
	return v1alpha1.Check{Name: "critical", DaemonSets: &v1alpha1.DaemonSetsCheck{Selector: selector}}
}

// createAgent stores a DaemonSet, and for each node a pod that is not Ready.
func (r *rig) createAgent(namespace, name string) *appsv1.DaemonSet {
	agent := r.createDaemonSet(namespace, name)
	r.createPods(r.nodes, func(i int) *corev1.Pod { return testcluster.NewDaemonPod(agent, nodeName(i)) })
	return agent
}

func (r *rig) createDaemonSet(namespace, name string) *appsv1.DaemonSet {
	agent := testcluster.NewDaemonSet(namespace, name, corev1.Toleration{Operator: corev1.TolerationOpExists})
	agent.Labels = map[string]string{criticalLabel: "true"}
	agent.Spec.Template.Labels = map[string]string{"app": name, criticalLabel: "true"}
	r.check(r.cluster.EnsureNamespace(r.ctx, namespace))
	r.check(r.cluster.Client.Create(r.ctx, agent))
	return agent
}

func (r *rig) createPods(count int, newPod func(i int) *corev1.Pod) {
	progress("creating %d pods", count)
	r.each(count, func(i int) error {
		pod := newPod(i)
		_, err := r.client.CoreV1().Pods(pod.Namespace).Create(r.ctx, pod, metav1.CreateOptions{})
		return err
	})
}

// agentBursts times how long it takes to release all nodes when every agent's pod turns Ready. The floor and the
// manager take turns.
func (r *rig) agentBursts(agents []*appsv1.DaemonSet, waitFor v1alpha1.Check) (bursts, floors []time.Duration) {
	// It goes node by node, so that releases are spread over the whole burst.
	setPods := func(ready corev1.ConditionStatus) {
		r.each(r.nodes*len(agents), func(i int) error {
			agent := agents[i%len(agents)]
			return r.cluster.SetPodReady(r.ctx, agent.Namespace, agent.Name+"-"+nodeName(i/len(agents)), ready)
		})
	}
	burst := func(whose string) time.Duration {
		defer r.measure(whose)()
		return r.timed(whose+"'s burst", func() {
			setPods(corev1.ConditionTrue)
			r.awaitAllReleased()
		})
	}
	// The floor puts the taints back, and the rule adopts them. It would taint no node for a DaemonSet this new.
	holdAll := func() {
		setPods(corev1.ConditionFalse)
		r.awaitAllHeld()
	}

	for range r.runs {
		r.removeRules()
		stop := startFloor(r, source(r.floorClient, "pods", criticalLabel), len(agents), func(pod *corev1.Pod) readiness {
			return readiness{pod.Spec.NodeName, check.PodReady(pod)}
		})
		// Even the first time: a pod's first status costs the API server a quarter less than a later one.
		holdAll()
		floors = append(floors, burst("floor"))
		holdAll()
		stop()

		rule := newRule(0)
		rule.Spec.Conditions, rule.Spec.Checks = nil, []v1alpha1.Check{waitFor}
		r.check(r.cluster.Client.Create(r.ctx, rule))
		r.startManager()
		r.awaitEnforced(rule)
		r.awaitQuiet()
		bursts = append(bursts, burst("manager"))
		r.awaitQuiet()
	}
	return bursts, floors
}
