package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const otherPodsPerNode = 4

// runDaemonSet gates every node on one DaemonSet, in a namespace that is full of other pods.
func runDaemonSet(ctx context.Context, o options, t *table) error {
	o.rules = 1
	return withRig(ctx, o, func(r *rig) {
		agent := testcluster.NewDaemonSet("default", "agent", corev1.Toleration{Operator: corev1.TolerationOpExists})
		r.check(r.cluster.Client.Create(r.ctx, agent))
		r.createPods(agent)
		setPods := func(ready corev1.ConditionStatus) {
			r.each(r.nodes, func(i int) error {
				return r.cluster.SetPodReady(r.ctx, agent.Namespace, agent.Name+"-"+nodeName(i), ready)
			})
		}
		burst := func() {
			setPods(corev1.ConditionTrue)
			r.awaitAllReleased()
		}

		stop := startFloor(r, r.source("pods", "app="+agent.Name), func(pod *corev1.Pod) readiness {
			return readiness{pod.Spec.NodeName, check.PodReady(pod)}
		})
		r.bareRollOut()
		floor := r.timed("floor burst", burst)
		stop()
		setPods(corev1.ConditionFalse)

		rule := newRule(0)
		rule.Spec.Conditions = nil
		rule.Spec.Checks = []v1alpha1.Check{
			{Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: agent.Namespace, Name: agent.Name}},
		}
		r.check(r.cluster.Client.Create(r.ctx, rule))
		r.startManager()
		r.awaitAllHeld()
		r.awaitQuiet()
		t.ratio(fmt.Sprintf("DaemonSet check beside %d other pods: burst", r.nodes*otherPodsPerNode),
			r.timed("burst", burst), floor, 1.5)
		r.awaitQuiet()
		t.add("DaemonSet check: peak resident memory", "", "", r.notePeak(), 128, " MiB")
	})
}

func (r *rig) createPods(agent *appsv1.DaemonSet) {
	progress("creating %d pods", r.nodes*(otherPodsPerNode+1))
	r.each(r.nodes*(otherPodsPerNode+1), func(i int) error {
		node := nodeName(i % r.nodes)
		pod := testcluster.NewDaemonPod(agent, node)
		if i >= r.nodes {
			pod = testcluster.NewPod(agent.Namespace, fmt.Sprintf("other-%d", i), node,
				map[string]string{"app": "other"})
		}
		_, err := r.client.CoreV1().Pods(pod.Namespace).Create(r.ctx, pod, metav1.CreateOptions{})
		return err
	})
}
