package explain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Unavailable is something that keeps new pods off a node, whatever the rules do.
type Unavailable struct {
	// Reason is Deleting, Draining, Cordoned, Maintenance, Unreachable or NotReady.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

var drainTaints = []string{karpenterDrainTaint, autoscalerDrainTaint}

func unavailable(node *corev1.Node) []Unavailable {
	var all []Unavailable
	tainted := func(key string) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	}
	if node.DeletionTimestamp != nil {
		since := text.Moment(node.DeletionTimestamp.Time)
		all = append(all, Unavailable{"Deleting", "the node is being deleted, since " + since + "."})
	}
	for _, key := range drainTaints {
		if tainted(key) {
			all = append(all, Unavailable{"Draining", wellKnown[key] + "."})
		}
	}
	if node.Spec.Unschedulable {
		all = append(all, Unavailable{"Cordoned", "the node takes no new pods, even when it is released. " +
			"To end that, run 'kubectl uncordon " + node.Name + "'."})
	}
	if mark := otherMark(node); mark != "" {
		all = append(all, Unavailable{"Maintenance", "the node " + mark + ", so it is being rebooted, remediated or maintained."})
	}
	// The condition changes before Kubernetes adds the taint for it.
	var ready corev1.NodeCondition
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			ready = condition
		}
	}
	switch {
	case ready.Status == corev1.ConditionUnknown || tainted(corev1.TaintNodeUnreachable):
		all = append(all, Unavailable{"Unreachable", "the kubelet has stopped reporting, so what follows may be " +
			"out of date. Check that the machine runs, and can reach the API server."})
	case ready.Status == corev1.ConditionFalse:
		all = append(all, Unavailable{"NotReady", "the node's Ready condition is " + describeCondition(ready)})
	case tainted(corev1.TaintNodeNotReady):
		all = append(all, Unavailable{"NotReady", "the node has the taint " + corev1.TaintNodeNotReady + "."})
	}
	return all
}

// otherMark looks past the marks that have words of their own.
func otherMark(node *corev1.Node) string {
	rest := *node
	rest.DeletionTimestamp = nil
	rest.Spec.Unschedulable = false
	rest.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return slices.Contains(drainTaints, taint.Key)
	})
	return marks.WhyTakenOut(&rest)
}
