package nodestate

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// requestLimit bounds the reason for a request, which anyone who may write the node's status can set.
const requestLimit = 512

func whyUnschedulable(node *corev1.Node) string {
	if why := marks.WhyUnschedulable(node); why != "" {
		return "the node " + why
	}
	return ""
}

// WhyRequested is empty unless the node has the condition that requests an action.
func WhyRequested(node *corev1.Node, action v1alpha1.TaskAction) string {
	for _, c := range node.Status.Conditions {
		if c.Type == marks.RequestConditions[action] && c.Status == corev1.ConditionTrue {
			return text.Plain(cmp.Or(c.Message, c.Reason, "no reason is given"), requestLimit)
		}
	}
	return ""
}

// Summary gives a rule's mode and taint.
func Summary(rule *gate.Rule) string {
	parts := []string{string(rule.Spec.EnforcementMode), rule.Taint.String()}
	if rule.Spec.DryRun {
		parts = append(parts, "dry run")
	}
	if rule.Deleting {
		parts = append(parts, "being deleted")
	}
	return strings.Join(parts, ", ")
}
