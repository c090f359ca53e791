package gate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// unschedulableTaints mark a node that is down, that an autoscaler drains or reboots, or that is being remediated.
var unschedulableTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable,
	"karpenter.sh/disrupted", "karpenter.sh/rebooting", "ToBeDeletedByClusterAutoscaler",
	"remediation.medik8s.io/self-node-remediation", "remediation.medik8s.io/fence-agents-remediation",
}

// maintenanceConditions are True on a node that an administrator has taken out of service.
var maintenanceConditions = []corev1.NodeConditionType{
	"MaintenanceInProgress", "DrainInProgress", "Drained", "GracefulNodeShutdownInProgress",
}

const kuredRebootAnnotation = "weave.works/kured-reboot-in-progress"

// Unschedulable says that a node takes no pods, whatever the rules do.
func Unschedulable(node *corev1.Node) bool { return WhyUnschedulable(node) != "" }

// WhyUnschedulable completes "the node ...", and is empty for a node that takes pods.
func WhyUnschedulable(node *corev1.Node) string {
	_, rebooting := node.Annotations[kuredRebootAnnotation]
	switch {
	case node.DeletionTimestamp != nil:
		return "is being deleted"
	case node.Spec.Unschedulable:
		return "is cordoned"
	case rebooting:
		return "has the annotation " + kuredRebootAnnotation
	}
	for _, taint := range node.Spec.Taints {
		if slices.Contains(unschedulableTaints, taint.Key) {
			return "has the taint " + taint.Key
		}
	}
	for _, condition := range node.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(maintenanceConditions, condition.Type) {
			return "has the condition " + string(condition.Type)
		}
	}
	return ""
}

// notReady is true before Kubernetes has tainted the node for it.
func notReady(node *corev1.Node) bool {
	ready := conditionOf(node, string(corev1.NodeReady))
	return ready != nil && ready.Status != corev1.ConditionTrue
}
