package facts

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// inheritedPodWait is how long the kubelet of a node that was created again gets to
// correct the status of the pods that it inherits.
const inheritedPodWait = 30 * time.Second

type podQuery struct {
	namespace, selector string
	// daemonSet, if set, keeps only the pods of the DaemonSet of that name.
	daemonSet string
}

type pod struct {
	name, node         string
	owner              nodeOwner
	created            int64
	ready, terminating bool
}

func (s *Store) podFeed(key podQuery) *feed[pod] {
	q := query{s.client.CoreV1().RESTClient(), corev1.SchemeGroupVersion.WithResource("pods"), key.namespace, key.selector, s.scoped("spec.nodeName", fields.Set{})}
	return newFeed(s, q, key.reduce, func(p *pod) []string { return []string{p.node} }, func(_ *feed[pod], p *pod) { s.nodeChanged(p.node) })
}

func (q podQuery) reduce(p *corev1.Pod) *pod {
	controller := metav1.GetControllerOfNoCopy(p)
	if p.Spec.NodeName == "" || q.daemonSet != "" && (controller == nil || controller.Kind != "DaemonSet" || controller.Name != q.daemonSet) {
		return nil
	}
	return &pod{
		name: p.Name, node: p.Spec.NodeName, owner: nodeOwnerOf(p), created: p.CreationTimestamp.Unix(), terminating: p.DeletionTimestamp != nil,
		ready: PodReady(p),
	}
}

// PodReady says that a pod is Ready and has not ended.
func PodReady(p *corev1.Pod) bool {
	ended := p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
	return !ended && slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// observePods reports the node's most promising pod, or none as the reason.
func observePods(f *feed[pod], node *corev1.Node, now time.Time, none string) gate.Observation {
	best, bestRank, bestName := gate.Observation{Outcome: gate.Fail, Reason: none}, 0, ""
	for _, p := range f.get(node.Name) {
		if p.owner.former(node) {
			continue
		}
		// Ties go by name, so that the reason does not depend on the order of events.
		if seen, rank := p.observe(node, now); rank > bestRank || rank == bestRank && p.name < bestName {
			best, bestRank, bestName = seen, rank, p.name
		}
	}
	return best
}

func (p *pod) observe(node *corev1.Node, now time.Time) (seen gate.Observation, rank int) {
	counts := node.CreationTimestamp.Add(inheritedPodWait)
	switch {
	case p.terminating:
		return gate.Observation{Outcome: gate.Fail, Reason: "pod " + p.name + " is terminating"}, 1
	case !p.ready:
		return gate.Observation{Outcome: gate.Fail, Reason: "pod " + p.name + " is not Ready"}, 2
	case p.created < node.CreationTimestamp.Unix() && now.Before(counts):
		return gate.Observation{Outcome: gate.Fail, Due: counts,
			Reason: "pod " + p.name + " is older than the node, and counts from " + counts.UTC().Format(time.RFC3339)}, 3
	}
	return gate.Observation{Outcome: gate.Pass, Reason: "pod " + p.name + " is Ready"}, 4
}
