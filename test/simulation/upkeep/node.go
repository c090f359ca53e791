package upkeep

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// Vetoes are the annotations that keep a node from being repaired.
var Vetoes = model.VetoAnnotations

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func hasCondition(node *corev1.Node, kind corev1.NodeConditionType) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

func held(node *corev1.Node) bool        { return hasTaint(node, ruleTaint.Key) }
func lacksDriver(node *corev1.Node) bool { return !hasCondition(node, driverCondition) }

// takenOut says that the node takes no pods, whatever the rule does.
func takenOut(node *corev1.Node) bool {
	return node.Spec.Unschedulable || hasTaint(node, remediationTaint) || hasTaint(node, corev1.TaintNodeUnreachable)
}

// bypassEnd is zero for a node that has no bypass.
func bypassEnd(node *corev1.Node) time.Time {
	value, has := node.Annotations[v1alpha1.BypassAnnotation]
	if !has {
		return time.Time{}
	}
	end, _ := time.Parse(time.RFC3339, value) // Machine.Bypass wrote it.
	return end
}

// veto is empty for a node that may be repaired. Otherwise it has a word that a message about the veto must have.
func veto(node *corev1.Node) string {
	for _, key := range Vetoes {
		if node.Annotations[key] == "true" {
			return key
		}
	}
	switch {
	case node.Spec.Unschedulable:
		return "cordon"
	case hasTaint(node, remediationTaint):
		return remediationTaint
	}
	return ""
}

// request is what a node is asked for. The zero value is nothing.
type request struct {
	reboot, replace bool
	// bootID is the value of the label.
	bootID string
}

func requestOn(node *corev1.Node) request {
	return request{
		reboot:  hasCondition(node, v1alpha1.NodeConditionRebootRequested),
		replace: hasCondition(node, v1alpha1.NodeConditionReplacementRequested),
		bootID:  node.Labels[v1alpha1.RebootRequestedLabel],
	}
}

// awaitsReboot says that the node is asked to leave its present boot.
func awaitsReboot(node *corev1.Node) bool {
	return requestOn(node).bootID == node.Status.NodeInfo.BootID
}
