package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// setback is a change in the cluster that may have made a node fail a rule.
type setback struct {
	at   time.Time
	harm harm
}

// harm is how one object stands with one requirement.
type harm int

const (
	harmless harm = iota
	// excused may hold a node, but counts towards no quarantine.
	excused
	blamed
)

// setbacks returns those of the node's whole life, under any version of a rule.
func (h *hearing) setbacks(r rule) []setback {
	return remember(h.view, question{"setbacks", r, h.n}, func() (all []setback) {
		var requirements []requirement
		for _, version := range h.ruleHistory[r.UID] {
			all = append(all, setback{version.at, excused})
			requirements = append(requirements, h.requirementsOf(version.rule)...)
		}
		for _, resource := range judgedResources {
			for _, change := range h.store.Changes(resource, h.n.CreationTimestamp.Time) {
				if worst := worstOf(requirements, change); worst != harmless {
					all = append(all, setback{change.At, worst})
				}
			}
		}
		for _, run := range h.runs[h.n.UID] {
			if run.rule == r.UID && h.mayHaveFailed(run) {
				all = append(all, setback{h.now, blamed})
			}
		}
		return all
	})
}

var judgedResources = []*apiserver.Resource{
	apiserver.Nodes, apiserver.Pods, apiserver.DaemonSets, apiserver.CSINodes, apiserver.ResourceSlices,
}

// requirement says what a change does to a node.
type requirement func(apiserver.Change) harm

func worstOf(requirements []requirement, change apiserver.Change) (worst harm) {
	for _, r := range requirements {
		worst = max(worst, r(change))
	}
	return worst
}

// worsens makes a requirement of how an object stands, which is nil where there is none.
func worsens[T apiserver.Object](resource *apiserver.Resource, name string, stands func(T) harm) requirement {
	return func(change apiserver.Change) harm {
		if change.Resource != resource || change.Object().GetName() != name {
			return harmless
		}
		before, _ := change.Before.(T)
		after, _ := change.After.(T)
		if is := stands(after); is > stands(before) {
			return is
		}
		return harmless
	}
}

func (h *hearing) requirementsOf(r rule) (all []requirement) {
	for _, want := range r.Spec.Conditions {
		all = append(all, h.onNode(r, func(n *node) harm {
			if n.hasStatus(want) {
				return harmless
			}
			return harmIf(n.status(want) != corev1.ConditionUnknown, blamed, excused)
		}))
	}
	for _, check := range r.Spec.Checks {
		switch {
		case check.Test != nil:
		case check.Expression != "" || check.Allocatable != nil:
			stands := func(n *node) harm { return harmIf(h.check(r, check, n) == fail, blamed, harmless) }
			all = append(all, h.onNode(r, stands))
		case check.CSIDriver != nil:
			all = append(all, worsens(apiserver.CSINodes, h.n.Name, func(csi *storagev1.CSINode) harm {
				return harmIf(csi != nil && hasDriver(csi, check.CSIDriver, h.n), harmless, blamed)
			}))
		case check.ResourceSlice != nil:
			all = append(all, worsens(apiserver.ResourceSlices, h.n.Name, h.sliceHarm(check.ResourceSlice)), h.sliceGone)
		default:
			all = append(all, h.agentHarm(check))
		}
	}
	return all
}

func harmIf(condition bool, then, otherwise harm) harm {
	if condition {
		return then
	}
	return otherwise
}

// onNode excuses what fails while the node is out of service.
func (h *hearing) onNode(r rule, stands func(*node) harm) requirement {
	return worsens(apiserver.Nodes, h.n.Name, func(object *corev1.Node) harm {
		n := h.nodes[object]
		if n == nil || n.UID != h.n.UID {
			return harmless
		}
		return min(stands(n), harmIf(n.schedulable() && r.selects(n), blamed, excused))
	})
}

func (h *hearing) sliceHarm(check *v1alpha1.ResourceSliceCheck) func(*resourcev1.ResourceSlice) harm {
	return func(slice *resourcev1.ResourceSlice) harm {
		return harmIf(slice != nil && !ofFormerNode(slice, h.n) && devicesIn(slice, check) == fail, blamed, harmless)
	}
}

func (h *hearing) sliceGone(change apiserver.Change) harm {
	gone := change.Resource == apiserver.ResourceSlices && change.After == nil && change.Before.GetName() == h.n.Name
	return harmIf(gone, excused, harmless)
}

// agentHarm blames a pod that was there and stops being Ready, unless it is ending or its heartbeat was lost.
// For a daemonSets check, it also blames whatever may have made it ask for such a pod.
func (h *hearing) agentHarm(check v1alpha1.Check) requirement {
	return func(change apiserver.Change) harm {
		asksForMore := harmIf(check.DaemonSets != nil, blamed, excused)
		switch object := change.Object().(type) {
		case *corev1.Node:
			moved := change.Before != nil && change.Before.GetLabels()["pool"] != object.Labels["pool"]
			return harmIf(moved && object.UID == h.n.UID, asksForMore, harmless)
		case *corev1.Pod:
			return harmIf(object.Namespace == AgentNamespace && object.Spec.NodeName == h.n.Name, podHarm(change), harmless)
		}
		return harmIf(change.Resource == apiserver.DaemonSets, asksForMore, harmless)
	}
}

func podHarm(change apiserver.Change) harm {
	pod, exists := change.After.(*corev1.Pod)
	switch {
	case !exists || pod.DeletionTimestamp != nil:
		return excused
	case podIs(pod, corev1.PodReady):
		return harmIf(metav1.GetControllerOf(pod) == nil, excused, harmless)
	}
	return harmIf(change.Before == nil || podIs(pod, corev1.ContainersReady), excused, blamed)
}

func podIs(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
