package explain

import (
	"fmt"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// explainRepair says what a node's repair waits for, and what comes next. The survey is nil if it could not be had.
func (r *NodeReport) explainRepair(
	weigher *cluster.Weigher, survey *cluster.Survey, decided *cluster.Decided, rule *NodeRule,
) []Step {
	repair, verdict := rule.Repair, rule.Verdict
	if repair == nil {
		return whyNoRepair(rule)
	}
	until, spec := text.Moment(repair.Until), verdict.Rule.Spec.Repair
	switch {
	case verdict.Repair.Requested:
		return requestedSteps(decided, rule)
	case repair.State == gate.RepairRecovering && repair.Until.IsZero():
		return []Step{{Advice: "The node's tests decide. " + ifItFails(spec, repair.Step)}}
	case repair.State == gate.RepairRecovering:
		return []Step{{Advice: "The node has until " + until + " to pass (repair.timeout). " + ifItFails(spec, repair.Step)}}
	case repair.Action == "":
		return []Step{try("Every step of the repair has been tried, so the node stays held. Fix or delete it. "+
			"This command starts again from the first step:", recheckCommand(decided.Node, rule.Name))}
	}
	steps := append(evidenceSteps(verdict), r.awaitedSteps(weigher, survey, decided, rule)...)
	if repair.State == gate.RepairWaiting {
		steps = append([]Step{{Advice: "Repair " + repair.StepWords() + " is requested no sooner than " + until + "."}}, steps...)
	}
	return append(steps, whatFollows(spec, repair)...)
}

func whyNoRepair(rule *NodeRule) []Step {
	v := rule.Verdict
	if !rule.Held || v == nil || v.State != gate.StateHeld || v.Rule.Spec.Repair == nil || v.OnlyAwaitsTest() {
		return nil
	}
	return []Step{{Advice: "No repair starts until the node surely fails. " +
		"An unknown result, a silent agent or a test that has not ended is not enough."}}
}

// ifItFails takes the number of the step that would follow.
func ifItFails(spec *v1alpha1.Repair, step int32) string {
	if action := spec.ActionAfter(uint8(step - 1)); action != "" {
		return fmt.Sprintf("If it does not pass, step %d (%s) follows.", step, action)
	}
	return "If it does not pass, no step is left, and it stays held."
}

func whatFollows(spec *v1alpha1.Repair, repair *nodestate.Repair) []Step {
	if repair.Action != v1alpha1.TaskActionReboot {
		return nil
	}
	return []Step{{Advice: "After the reboot the node is checked again. " + ifItFails(spec, repair.Step+1)}}
}

func requestedSteps(decided *cluster.Decided, rule *NodeRule) []Step {
	repair := rule.Repair
	advice := "The controller has asked a remediator to " + cluster.Verb(repair.Action) + " the node"
	if repair.Action == v1alpha1.TaskActionReboot {
		advice += ", and waits for that until " + text.Moment(repair.Until) + " (repair.timeout)"
	}
	step := try(advice+". If none acts, see which to install:", doctor)
	if mark := marks.WhyTakenOut(decided.Node); mark != "" {
		step = Step{Advice: advice + ". One may be at work, as the node " + mark + "."}
	}
	return append([]Step{step}, whatFollows(rule.Verdict.Rule.Spec.Repair, repair)...)
}

// awaitedSteps also tells a node that still has time what would be in its way.
func (r *NodeReport) awaitedSteps(
	weigher *cluster.Weigher, survey *cluster.Survey, decided *cluster.Decided, rule *NodeRule,
) []Step {
	compiled, source := rule.Verdict.Rule, decided.Rules.Source(rule.Name)
	lead := "The " + string(rule.Repair.Action) + " step waits, because "
	if why := cannotRequest(source); why != "" {
		return []Step{{Advice: lead + why + "."}}
	}
	var repairs *cluster.Repairs
	if survey != nil {
		repairs = survey.Repairs(compiled)
	}
	budget := task.BudgetOf(compiled, source.Status.Replacements, r.now)
	objection, err := weigher.Weigh(decided, compiled, budget, repairs)
	if err != nil {
		r.Miss("could not see what the repair by rule %s waits for: %v", rule.Name, err)
	}
	switch rule.Obstacle = objection.Obstacle; {
	case objection.Obstacle == cluster.ObstacleBudget:
		return []Step{{Advice: lead + objection.Why + "."}, budgetStep(budget)}
	case objection.Why != "":
		return []Step{{Advice: lead + objection.Why + "."}}
	case err != nil || survey == nil:
		return []Step{{Advice: "It is unknown what the repair waits for: this command could not read all that decides it."}}
	case rule.Repair.State == gate.RepairWaiting:
		return nil
	}
	return []Step{try("Nothing is in the step's way but time. The controller counts repair.after ("+
		text.Duration(compiled.Spec.Repair.AfterOrDefault())+") from when it saw the failure, and again after an outage "+
		"or its own start. If it lasts longer:", doctor)}
}
