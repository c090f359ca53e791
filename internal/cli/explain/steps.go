package explain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Step is something to do or to expect.
type Step = check.Step

const doctor = "kubectl readiness doctor"

func try(advice, command string) Step { return Step{Advice: advice, Command: command} }

func nextSteps(rules *cluster.Rules, node *corev1.Node, state *nodestate.Rule) []Step {
	var steps []Step
	if step := stateStep(state); step.Advice != "" {
		steps = append(steps, step)
	}
	if state.Verdict == nil {
		return steps
	}
	rule := state.Verdict.Rule
	for _, failure := range rules.Source(rule.Name).Status.FailedNodes {
		if failure.NodeName == node.Name {
			steps = append(steps, Step{Advice: "The controller cannot update this node: " + failure.Message})
		}
	}
	if len(state.Unmet) == 0 {
		return steps
	}
	for _, problem := range rules.Problems(rule) {
		steps = append(steps, Step{Advice: "Fix " + problem.Message() + "."})
	}
	problems := append(rule.Problems(), rules.Facts.Problems(rule)...)
	for _, finding := range state.Verdict.Unmet() {
		if test := testStatus(state.Verdict, finding); test != nil {
			steps = append(steps, testSteps(rules.Source(rule.Name), node.Name, test)...)
			continue
		}
		hasProblem := slices.ContainsFunc(problems, func(p gate.Problem) bool { return p.Check == finding.Name })
		if finding.Kind == v1alpha1.RequirementCheck && finding.Outcome == gate.Unknown && hasProblem {
			continue // The rule's problems, or the warnings, have the fix.
		}
		if step := requirementStep(node, rule, finding); step.Advice != "" && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return append(steps, deadlineSteps(state)...)
}

// stateStep says what to do about a state. The rule's note has already said what it means.
func stateStep(state *nodestate.Rule) Step {
	switch state.State {
	case nodestate.LiftPending:
		return try("If the taint stays, check the controller:", doctor)
	case nodestate.TaintPending:
		aging := func(c v1alpha1.ConditionRequirement) bool { return c.MaxHeartbeatAge != nil }
		if slices.ContainsFunc(state.Verdict.Rule.Spec.Conditions, aging) {
			return try("After a restart or an outage, the controller waits one more maxHeartbeatAge for a heartbeat. "+
				"If the taint is still missing then, check the controller:", doctor)
		}
		return try("If the taint is not added soon, check the controller:", doctor)
	case gate.StateFrozen:
		if invalid := state.Verdict.Rule.Invalid; invalid != nil {
			return Step{Advice: "Fix or delete the rule: " + invalid.Message() + "."}
		}
	case nodestate.DryRun:
		if state.Verdict.State == gate.StateHeld {
			return Step{Advice: "Without dryRun, the rule would hold this node."}
		}
	case gate.StateBypassed:
		return Step{Advice: "The rule applies again at " + text.Moment(state.Verdict.Due) + ", when the bypass ends."}
	case gate.StateComplete:
		if state.Verdict.Outcome != gate.Pass {
			return Step{Advice: "Nothing: the bootstrap is complete, so the rule does not taint the node again."}
		}
	}
	return Step{}
}

// deadlineSteps speaks only of a hold whose start the controller has recorded.
func deadlineSteps(state *nodestate.Rule) []Step {
	verdict := state.Verdict
	deadline := verdict.Rule.Spec.Deadline
	running := state.State == gate.StateHeld || state.State == nodestate.Quarantined
	if deadline == nil || !running || state.HeldSince.IsZero() {
		return nil
	}
	if verdict.Due.IsZero() {
		return []Step{{Advice: "The deadline does not apply while the node is unschedulable."}}
	}
	outcome := "is overdue"
	switch {
	case deadline.Action == v1alpha1.DeadlineActionRelease:
		outcome = "is released even if it still fails"
	case verdict.Replaceable():
		outcome = "is overdue, and may be replaced"
	}
	return []Step{{Advice: fmt.Sprintf("At %s the node %s (deadline).", text.Moment(verdict.Due), outcome)}}
}

func requirementStep(node *corev1.Node, rule *gate.Rule, finding gate.Finding) Step {
	if finding.Kind == v1alpha1.RequirementQuarantine {
		return try("Find out why the node failed. Once that is fixed, end the quarantine:",
			recheckCommand(node, rule.Name))
	}
	podsOnNode := check.PodsCommand("", node.Name)
	if finding.Kind == v1alpha1.RequirementCondition {
		if finding.Status == "" {
			return try("Nothing has reported "+finding.Name+
				". Check that its reporter runs on the node, and tolerates the taint:", podsOnNode)
		}
		return try("Look at the agent that reports "+finding.Name+":", podsOnNode)
	}
	if finding.FailingPod != nil {
		return podStep(finding.FailingPod)
	}
	i := slices.IndexFunc(rule.Spec.Checks, func(c v1alpha1.Check) bool { return c.Name == finding.Name })
	return check.Of(rule.Spec.Checks[i]).NextStep(node.Name)
}

func podStep(pod *gate.FailingPod) Step {
	target := "-n " + pod.Namespace + " " + pod.Name
	// The container's name is from the pod's status, where the API server does not validate it.
	if len(validation.IsDNS1123Label(pod.Crashed)) == 0 {
		return try("Read the logs of the container that crashed:", "kubectl logs "+target+" -c "+pod.Crashed+" --previous")
	}
	return try("Look at the pod and its events:", "kubectl describe pod "+target)
}
