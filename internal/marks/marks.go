// Package marks knows the marks that Kubernetes, people and other controllers put on a node to take it out of service.
package marks

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// downTaints mark a node that is not Ready, as each new one is.
var downTaints = []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}

// takenOutTaints mark a node that an autoscaler drains or reboots, or that is being remediated.
var takenOutTaints = []string{
	"karpenter.sh/disrupted", "karpenter.sh/rebooting", "ToBeDeletedByClusterAutoscaler",
	"remediation.medik8s.io/self-node-remediation", "remediation.medik8s.io/fence-agents-remediation",
}

// VetoAnnotations keep a node from being rebooted or replaced, if they are "true".
var VetoAnnotations = []string{v1alpha1.DoNotRepairAnnotation, "karpenter.sh/do-not-repair"}

// maintenanceConditions are True on a node that an administrator has taken out of service.
var maintenanceConditions = []corev1.NodeConditionType{
	"MaintenanceInProgress", "DrainInProgress", "Drained", "GracefulNodeShutdownInProgress",
}

const kuredRebootAnnotation = "weave.works/kured-reboot-in-progress"

// Unschedulable says that a node takes no pods, whatever the rules do.
func Unschedulable(node *corev1.Node) bool { return WhyUnschedulable(node) != "" }

// WhyUnschedulable completes "the node ...", and is empty for a node that takes pods.
func WhyUnschedulable(node *corev1.Node) string {
	return cmp.Or(WhyTakenOut(node), hasTaint(node, downTaints))
}

func hasTaint(node *corev1.Node, keys []string) string {
	for _, taint := range node.Spec.Taints {
		if slices.Contains(keys, taint.Key) {
			return "has the taint " + taint.Key
		}
	}
	return ""
}

// WhyTakenOut is WhyUnschedulable for a node that a person or another controller is working on.
func WhyTakenOut(node *corev1.Node) string {
	_, rebooting := node.Annotations[kuredRebootAnnotation]
	switch {
	case node.DeletionTimestamp != nil:
		return "is being deleted"
	case node.Spec.Unschedulable:
		return "is cordoned"
	case rebooting:
		return "has the annotation " + kuredRebootAnnotation
	}
	for _, condition := range node.Status.Conditions {
		if condition.Status == corev1.ConditionTrue && slices.Contains(maintenanceConditions, condition.Type) {
			return "has the condition " + string(condition.Type)
		}
	}
	return hasTaint(node, takenOutTaints)
}

// NotReady is true before Kubernetes has tainted the node for it.
func NotReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// Reachable says that the kubelet reports.
func Reachable(node *corev1.Node) bool {
	silent := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	}
	unreachable := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnreachable }
	return !slices.ContainsFunc(node.Status.Conditions, silent) && !slices.ContainsFunc(node.Spec.Taints, unreachable)
}

// Veto completes "the node ...", and is empty if nothing on the node keeps it from being rebooted or replaced.
func Veto(node *corev1.Node) string {
	const medik8sLabel = "remediation.medik8s.io/exclude-from-remediation"
	for _, annotation := range VetoAnnotations {
		if node.Annotations[annotation] == "true" {
			return "has the annotation " + annotation
		}
	}
	if node.Labels[medik8sLabel] == "true" {
		return "has the label " + medik8sLabel
	}
	for _, role := range []string{"control-plane", "master"} {
		if _, has := node.Labels["node-role.kubernetes.io/"+role]; has {
			return "is part of the control plane"
		}
	}
	return WhyTakenOut(node)
}
