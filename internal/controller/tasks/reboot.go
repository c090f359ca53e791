package tasks

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

var reboot = request{
	requested: v1alpha1.ReasonRebootRequested, withdrawn: v1alpha1.ReasonRebootWithdrawn, done: "rebooted",
	awaits: "medik8s, kured or another agent to reboot the node",
	labels: func(node *corev1.Node) map[string]string {
		return map[string]string{v1alpha1.RebootRequestedLabel: node.Status.NodeInfo.BootID}
	},
	end: func(t *task.Task, node *corev1.Node, need *task.RequestNeed) (v1alpha1.TaskPhase, v1alpha1.TaskReason, string) {
		switch {
		case node == nil:
		case node.Status.NodeInfo.BootID != t.Spec.BootID:
			return v1alpha1.TaskSucceeded, "", "the node has rebooted"
		case need != nil && need.Repair.Step > t.Spec.Step:
			return v1alpha1.TaskFailed, v1alpha1.TaskTimedOut,
				"the node did not reboot within " + text.Duration(need.Rule.Spec.Repair.TimeoutOrDefault())
		}
		return "", "", ""
	},
}
