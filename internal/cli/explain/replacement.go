package explain

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// replacementSteps says what the deadline action Replace does about an overdue node, or why it does nothing.
func replacementSteps(source *v1alpha1.NodeReadinessRule, node *corev1.Node, state *nodestate.Rule) []Step {
	if state.State == nodestate.ReplacementRequested {
		advice := "The controller has asked for a new node. Karpenter, Cluster API or medik8s must act on that. " +
			"If none has acted yet, this command cancels the request and starts the deadline again:"
		return []Step{try(advice, recheckCommand(node, state.Name))}
	}
	verdict := state.Verdict
	if state.State != nodestate.Overdue || !verdict.Rule.Replaces() {
		return nil
	}
	ready := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionReady)
	paused := nodestate.ReplacementPaused(source)
	switch {
	case !verdict.Phase.NeverPassed():
		return []Step{{Advice: "The node is not replaced, because it has been in service."}}
	case verdict.Phase == gate.PhaseOpen:
		return []Step{{Advice: "The node is not replaced, because it has been without the taint, and may run pods."}}
	case verdict.Replacement() != gate.ReplacementWanted:
		return []Step{{Advice: "The node is not replaced while a result is unknown, or a test has not ended."}}
	case ready != nil && ready.Reason == v1alpha1.ReasonReplacementForbidden:
		return []Step{{Advice: "The node is not replaced: " + ready.Message}}
	case paused != "":
		return []Step{{Advice: "Replacement is paused. " + paused}}
	}
	return []Step{try("The controller has not asked for a new node yet. A pod that does not tolerate the taint would "+
		"stop that, with a "+v1alpha1.ReasonReplacementVetoed+" event:", "kubectl describe node "+node.Name)}
}

func recheckCommand(node *corev1.Node, rule string) string {
	return "kubectl readiness recheck " + node.Name + " --rule " + rule
}
