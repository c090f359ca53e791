package model

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	// inheritedPodWait is how old a node must be before pods that are older than it count.
	inheritedPodWait = 30 * time.Second
	// newDaemonSetWait is how old a DaemonSet must be before daemonSets fails a node in service for it.
	newDaemonSetWait = 10 * time.Minute
)

func (v view) podsOn(n *node, namespace string) [][]*corev1.Pod {
	return states(v, apiserver.Pods, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == n.Name && pod.Namespace == namespace && !ofFormerNode(pod, n)
	})
}

func (v view) anyReady(pods []*corev1.Pod, n *node, counts func(*corev1.Pod) bool) outcomes {
	result := fail
	for _, pod := range pods {
		switch {
		case !podIs(pod, corev1.PodReady) || pod.DeletionTimestamp != nil || !counts(pod):
		case pod.CreationTimestamp.Before(&n.CreationTimestamp):
			result = result.or(v.from(n.CreationTimestamp.Add(inheritedPodWait)))
		default:
			return pass
		}
	}
	return result
}

// agentRuns looks for a DaemonSet's pod. The simulation has at most one on a node, with the DaemonSet's name as a label.
func (v view) agentRuns(namespace, name string, n *node) (result outcomes) {
	owned := func(pod *corev1.Pod) bool { return pod.Labels["app"] == name && metav1.GetControllerOf(pod) != nil }
	orphaned := func(pod *corev1.Pod) bool { return pod.Labels["app"] == name && metav1.GetControllerOf(pod) == nil }
	for _, pods := range v.podsOn(n, namespace) {
		result |= v.anyReady(pods, n, owned).or(v.anyReady(pods, n, orphaned).and(unknown))
	}
	return result
}

func (v view) daemonSet(r rule, check *v1alpha1.DaemonSetCheck, n *node) (result outcomes) {
	running := v.agentRuns(check.Namespace, check.Name, n)
	named := func(d *appsv1.DaemonSet) bool { return d.Name == check.Name }
	for _, found := range states(v, apiserver.DaemonSets, named) {
		switch {
		case len(found) > 0 && check.IfEligible && !eligible(found[0], n):
			result |= pass
		case len(found) == 0 || !r.taint().admits(&found[0].Spec.Template.Spec):
			result |= running.or(unknown)
		default:
			result |= running
		}
	}
	return result
}

func (v view) daemonSets(r rule, check *v1alpha1.DaemonSetsCheck, n *node) (result outcomes) {
	counts := func(d *appsv1.DaemonSet) bool { return matches(check.Selector, d.Labels) && eligible(d, n) }
	for _, found := range states(v, apiserver.DaemonSets, counts) {
		all, excused := pass, fail
		if len(found) == 0 {
			all = unknown
		}
		for _, d := range found {
			running := v.agentRuns(d.Namespace, d.Name, n)
			all = all.and(running)
			// One missing DaemonSet with an excuse makes the whole check unknown.
			missing := passIf(running.may(fail)) | passIf(running == fail)
			excused = excused.or(missing.and(v.excused(r, d, n)))
			// Until the pods of the others have been listed, none of them is known to be missing.
			if !v.atRest && running.may(fail) && v.excused(r, d, n).may(fail) {
				result |= fail
			}
		}
		result |= all.or(excused.and(unknown))
	}
	return result
}

// excused passes if the node is not to blame for lacking a DaemonSet's pod.
func (v view) excused(r rule, d *appsv1.DaemonSet, n *node) outcomes {
	if !r.taint().admits(&d.Spec.Template.Spec) || !Admits(n.Node, &d.Spec.Template.Spec) {
		return pass
	}
	isNew := v.from(d.CreationTimestamp.Add(newDaemonSetWait)).not()
	young := !n.CreationTimestamp.Before(&r.CreationTimestamp) && v.Decided.Sub(n.CreationTimestamp.Time) < joiningAge
	var inService outcomes
	for _, s := range n.under(r.UID) {
		inService |= passIf(!s.phase.joining())
		rearms := s.bootID != "" && s.bootID != n.Status.NodeInfo.BootID
		if !v.atRest && (rearms || young && s.phase != serving) {
			inService |= fail
		}
		if !v.atRest && (n.complete(r.UID) || s.phase == rejoining) {
			inService |= pass
		}
	}
	return inService.and(isNew)
}

func eligible(daemonSet *appsv1.DaemonSet, n *node) bool {
	for key, value := range daemonSet.Spec.Template.Spec.NodeSelector {
		if n.Labels[key] != value {
			return false
		}
	}
	return true
}

// tolerated goes by key and effect. Values play no part in the simulation.
func (t taint) tolerated(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Tolerations, func(has corev1.Toleration) bool {
		return (has.Key == "" || has.Key == t.Key) && (has.Effect == "" || has.Effect == t.Effect)
	})
}

// admits says whether a taint lets a pod start.
func (t taint) admits(pod *corev1.PodSpec) bool {
	return t.Effect == corev1.TaintEffectPreferNoSchedule || t.tolerated(pod)
}

// Admits says whether all of a node's taints let a pod start.
func Admits(n *corev1.Node, pod *corev1.PodSpec) bool {
	return !slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return !taint{t.Key, t.Effect}.admits(pod) })
}
