package explain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// explainReplacement says what the deadline action Replace does about an overdue node, or why it does nothing.
func (r *NodeReport) explainReplacement(weigher *cluster.Weigher, decided *cluster.Decided, rule *NodeRule) []Step {
	node, verdict := decided.Node, rule.Verdict
	if rule.State == nodestate.ReplacementRequested && rule.Repair == nil {
		advice := "The controller has asked for a new node. Karpenter, Cluster API or medik8s must act on that. " +
			"If none has acted yet, this command cancels the request and starts the deadline again:"
		return []Step{try(advice, recheckCommand(node, rule.Name))}
	}
	if rule.State != nodestate.Overdue || !verdict.Rule.Replaces() || verdict.Rule.Spec.Repair != nil {
		return nil
	}
	source := decided.Rules.Source(rule.Name)
	if why := whyNotWanted(decided, verdict, source); why != "" {
		return []Step{{Advice: why}}
	}
	budget := task.BudgetOf(verdict.Rule, source.Status.Replacements, r.now)
	switch objection, err := weigher.Weigh(decided, verdict.Rule, budget, nil); {
	case err != nil:
		r.Miss("could not see why rule %s does not replace the node: %v", rule.Name, err)
		return []Step{{Advice: "It is unknown why the node is not replaced: this command could not read all that decides it."}}
	case objection.Why == "":
		return append(evidenceSteps(verdict), timeToPassStep(node, verdict))
	case budget.Spent():
		return append(evidenceSteps(verdict), notReplaced(objection), budgetStep(budget))
	default:
		return append(evidenceSteps(verdict), notReplaced(objection))
	}
}

func budgetStep(budget *task.Budget) Step {
	return Step{Advice: fmt.Sprintf(
		"Replacement is paused: %d of %d are used. One comes back when a new node of its machine type passes, "+
			"or after 24 hours. To go on sooner, raise maxReplacements.", budget.Used, budget.Limit)}
}

// cannotRequest has the controller's words while it reports that it can make no request for a rule.
func cannotRequest(source *v1alpha1.NodeReadinessRule) string {
	blocking := []string{
		v1alpha1.ReasonReplacementForbidden, v1alpha1.ReasonRepairForbidden, v1alpha1.ReasonTaskForbidden,
		v1alpha1.ReasonAPINotServed,
	}
	ready := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || !slices.Contains(blocking, ready.Reason) {
		return ""
	}
	return strings.TrimSuffix(ready.Message, ".")
}

func notReplaced(objection cluster.Objection) Step {
	return Step{Advice: "The node is not replaced, because " + objection.Why + "."}
}

// whyNotWanted is empty if the rule wants a new node, and can ask for one.
func whyNotWanted(decided *cluster.Decided, verdict *gate.Verdict, source *v1alpha1.NodeReadinessRule) string {
	switch {
	case !verdict.Phase.NeverPassed():
		return "The node is not replaced, because it has been in service."
	case verdict.Phase == record.PhaseOpen:
		return "The node is not replaced, because it has been without the taint, and may run pods."
	case decided.Rules.Hides(verdict):
		return "It is unknown whether the node is to be replaced: this command could not read what the rule checks."
	case !verdict.Wants(v1alpha1.TaskActionReplace):
		return "The node is not replaced while a result is unknown, or a test has not ended."
	case cannotRequest(source) != "":
		return "The node is not replaced: " + cannotRequest(source) + "."
	}
	return ""
}

// evidenceSteps says whether a test's failure is the node's own, if nothing else would have it replaced.
func evidenceSteps(verdict *gate.Verdict) []Step {
	i := slices.IndexFunc(verdict.Tests, func(test gate.TestStatus) bool { return test.State == gate.TestFailed })
	if i < 0 || verdict.FailsBesideTests() {
		return nil
	}
	test, standing := verdict.Tests[i], "is confirmed"
	if test.Entry.ConfirmedBy == "" {
		standing = "is not confirmed"
	}
	return []Step{{Advice: fmt.Sprintf("The failure of test %s %s: %s.", test.Check, standing, task.Evidence(test.Entry))}}
}

func timeToPassStep(node *corev1.Node, verdict *gate.Verdict) Step {
	return try("The controller has not asked for a new node yet. After a reboot, an unknown result, a change of its "+
		"agents' pods, an outage or a start of the controller, the node has its time to pass again: at most "+
		text.Duration(verdict.Rule.Spec.Deadline.After.Duration)+". If it lasts longer, look at its tasks:",
		"kubectl get nrtask -o wide --field-selector spec.node="+node.Name)
}

func recheckCommand(node *corev1.Node, rule string) string {
	return "kubectl readiness recheck " + node.Name + " --rule " + rule
}
