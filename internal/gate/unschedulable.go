package gate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// unschedulableTaints mark a node that is down, or that an autoscaler is draining.
var unschedulableTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler",
}

// Unschedulable says that a node takes no pods, whatever the rules do.
func Unschedulable(node *corev1.Node) bool { return WhyUnschedulable(node) != "" }

// WhyUnschedulable completes "the node ...", and is empty for a node that takes pods.
func WhyUnschedulable(node *corev1.Node) string {
	switch {
	case node.DeletionTimestamp != nil:
		return "is being deleted"
	case node.Spec.Unschedulable:
		return "is cordoned"
	}
	for _, taint := range node.Spec.Taints {
		if slices.Contains(unschedulableTaints, taint.Key) {
			return "has the taint " + taint.Key
		}
	}
	return ""
}
