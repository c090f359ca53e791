package explain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/standing"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Step is something to do or to expect.
type Step = check.Step

func try(advice, command string) Step { return Step{Advice: advice, Command: command} }

func nextSteps(rules *cluster.Rules, node *corev1.Node, stands *standing.Rule) []Step {
	var steps []Step
	if step := stateStep(stands); step.Advice != "" {
		steps = append(steps, step)
	}
	if stands.Verdict == nil {
		return steps
	}
	rule := stands.Verdict.Rule
	for _, failure := range rules.Source(rule.Name).Status.FailedNodes {
		if failure.NodeName == node.Name {
			steps = append(steps, Step{Advice: "The controller cannot write this node: " + failure.Message})
		}
	}
	if len(stands.Unmet) == 0 {
		return steps
	}
	for _, problem := range rules.Problems(rule) {
		steps = append(steps, Step{Advice: "Mend " + problem.Message() + "."})
	}
	for _, finding := range stands.Verdict.Unmet() {
		if step := requirementStep(node, rule, finding); step.Advice != "" && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return append(steps, deadlineSteps(stands)...)
}

func stateStep(stands *standing.Rule) Step {
	switch stands.State {
	case standing.LiftPending:
		return try("The controller has yet to lift the taint: "+stands.Reason()+". If it stays, look at the controller:", "kubectl readiness doctor")
	case standing.TaintPending:
		if slices.ContainsFunc(stands.Verdict.Rule.Spec.Conditions, func(c v1alpha1.ConditionRequirement) bool { return c.MaxHeartbeatAge != nil }) {
			return try("The controller has yet to add the taint. After a start or an outage it lets an old heartbeat go for one more maxHeartbeatAge. Otherwise look at it:", "kubectl readiness doctor")
		}
		return try("The controller has yet to add the taint. If it does not, look at the controller:", "kubectl readiness doctor")
	case gate.StateFrozen:
		if invalid := stands.Verdict.Rule.Invalid; invalid != nil {
			return Step{Advice: "The taint stays until the rule is mended or deleted: " + invalid.Message() + "."}
		}
		return Step{Advice: "The rule is in dry run, so its taint stays until it is enforced again or deleted."}
	case standing.DryRun:
		if stands.Verdict.State == gate.StateHeld {
			return Step{Advice: "Enforced, the rule would hold this node."}
		}
	case gate.StateBypassed:
		return Step{Advice: "Enforcement resumes at " + text.Moment(stands.Verdict.Due) + ", when the bypass ends."}
	case gate.StateComplete:
		if stands.Verdict.Outcome != gate.Pass {
			return Step{Advice: "Nothing: the bootstrap is complete, so the rule does not taint the node again."}
		}
	default:
		if meaning := standing.Meaning(stands.State, &stands.Verdict.Rule.Spec); meaning != "" {
			return Step{Advice: "The node is " + meaning + "."}
		}
	}
	return Step{}
}

// deadlineSteps speaks only of a hold whose start the controller has recorded.
func deadlineSteps(stands *standing.Rule) []Step {
	deadline := stands.Verdict.Rule.Spec.Deadline
	if deadline == nil || stands.State != gate.StateHeld || stands.HeldSince.IsZero() {
		return nil
	}
	outcome := "is overdue"
	if deadline.Action == v1alpha1.DeadlineActionRelease {
		outcome = "is released all the same"
	}
	return []Step{{Advice: fmt.Sprintf("At %s the node %s (deadline).", text.Moment(stands.Verdict.Due), outcome)}}
}

func requirementStep(node *corev1.Node, rule *gate.Rule, finding gate.Finding) Step {
	podsOnNode := check.PodsCommand("", node.Name)
	if finding.Kind == v1alpha1.RequirementCondition {
		if finding.Status == "" {
			return try("Nothing has reported "+finding.Name+". See that its reporter runs on the node, and tolerates the taint:", podsOnNode)
		}
		return try("Look at the agent that reports "+finding.Name+":", podsOnNode)
	}
	if finding.Outcome == gate.Unknown {
		return Step{} // The rule's problems, or the warnings, have the mend.
	}
	i := slices.IndexFunc(rule.Spec.Checks, func(c v1alpha1.Check) bool { return c.Name == finding.Name })
	return check.Of(rule.Spec.Checks[i]).NextStep(node.Name)
}
