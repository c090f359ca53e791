package marks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// RequestConditions has the Node condition with which a rule asks for each action.
var RequestConditions = map[v1alpha1.TaskAction]corev1.NodeConditionType{
	v1alpha1.TaskActionReboot:  v1alpha1.NodeConditionRebootRequested,
	v1alpha1.TaskActionReplace: v1alpha1.NodeConditionReplacementRequested,
}

// IsRequest says that a Node condition is one of those.
func IsRequest(condition corev1.NodeCondition) bool {
	for _, request := range RequestConditions {
		if condition.Type == request {
			return true
		}
	}
	return false
}

// Requests returns the actions of which some part of a request is on a node.
func Requests(node *corev1.Node) (actions []v1alpha1.TaskAction) {
	_, labelled := node.Labels[v1alpha1.RebootRequestedLabel]
	for action := range RequestConditions {
		if hasCondition(node, action) || labelled && action == v1alpha1.TaskActionReboot {
			actions = append(actions, action)
		}
	}
	slices.Sort(actions)
	return actions
}

// Requested says that a request is on a node, and is still to be met. One for a reboot names the boot that is to end.
func Requested(node *corev1.Node, action v1alpha1.TaskAction) bool {
	bootID, labelled := node.Labels[v1alpha1.RebootRequestedLabel]
	if action == v1alpha1.TaskActionReboot {
		return labelled && bootID == node.Status.NodeInfo.BootID
	}
	return hasCondition(node, action)
}

func hasCondition(node *corev1.Node, action v1alpha1.TaskAction) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Status == corev1.ConditionTrue && c.Type == RequestConditions[action]
	})
}

// Withdrawal returns the strategic merge patch, for a node's status, that removes a request. It is locked on the node's
// version. The API server takes a change of labels on that path too, so the condition and the label go together.
func Withdrawal(node *corev1.Node, action v1alpha1.TaskAction) []byte {
	labels := ""
	if action == v1alpha1.TaskActionReboot {
		labels = fmt.Sprintf(`,"labels":{%q:null}`, v1alpha1.RebootRequestedLabel)
	}
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q%s},"status":{"conditions":[{"type":%q,"$patch":"delete"}]}}`,
		node.ResourceVersion, labels, RequestConditions[action])
}
