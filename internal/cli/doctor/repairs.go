package doctor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// checkRepairs finds the reboots and replacements that need a person.
func (e *exam) checkRepairs(ctx context.Context) (string, error) {
	if err := cmp.Or(e.noRules, e.noNodes); err != nil {
		return "", err
	}
	weigher := e.client.Weigher(ctx, "")
	for _, rule := range e.survey.Compiled {
		switch problem, err := e.client.InspectRequests(ctx, e.survey, rule); {
		case err != nil:
			e.find(Skipped, "", "rule %s: could not %v", rule.Name, err)
		case problem != nil:
			e.find(Problem, problem.Fix, "rule %s can have no node rebooted or replaced: %s", rule.Name, problem.Cause)
		}
		if rule.MakesRequests() && rule.Spec.Repair != nil {
			e.checkExhausted(rule)
			e.checkDelayed(weigher, rule)
		}
	}
	e.checkRemediators(ctx)
	if !slices.ContainsFunc(e.survey.Compiled, (*gate.Rule).MakesRequests) {
		return "no rule has nodes rebooted or replaced", nil
	}
	return "the controller may ask for reboots and replacements, and none needs a person", nil
}

func (e *exam) checkExhausted(rule *gate.Rule) {
	exhausted := e.nodesWhere(rule, func(v *gate.Verdict) bool {
		return v.Repair.State == gate.RepairExhausted && !v.Repair.Requested
	})
	if len(exhausted) > 0 {
		e.find(Problem, "fix or delete each node; 'kubectl readiness recheck NODE' starts again from the first step",
			"rule %s has no step of repair left for %s", rule.Name, some(exhausted))
	}
}

// checkDelayed says nothing of a node that only waits for its time or a place.
func (e *exam) checkDelayed(weigher *cluster.Weigher, rule *gate.Rule) {
	repairs := e.survey.Repairs(rule)
	if repairs.Paused() {
		e.find(Problem, "find the shared cause; 'kubectl readiness status "+rule.Name+"' says what fails",
			"rule %s has paused its repairs: %s", rule.Name, repairs.Pause())
		return
	}
	repairs.InRepair = nil
	var busy []string
	stopped := map[string][]string{}
	for i := range e.survey.Nodes {
		decided := &e.survey.Nodes[i]
		if v := gate.VerdictOf(decided.Plan.Verdicts, rule.UID); v == nil || v.Repair.State != gate.RepairWanted {
			continue
		}
		budget := task.BudgetOf(rule, e.survey.Source(rule.Name).Status.Replacements, e.survey.Now)
		switch objection, err := weigher.Weigh(decided, rule, budget, repairs); {
		case err != nil:
			e.report.Miss("could not see what the repairs of rule %s wait for: %v", rule.Name, err)
		case objection.Obstacle == cluster.ObstacleWork:
			busy = append(busy, decided.Node.Name)
		case objection.Why != "":
			stopped[objection.Why] = append(stopped[objection.Why], decided.Node.Name)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(stopped)) {
		e.find(Problem, "run 'kubectl readiness explain node "+stopped[why][0]+"'",
			"rule %s does not repair %s, because %s", rule.Name, some(stopped[why]), why)
	}
	if len(busy) > 0 {
		e.find(Warning, "let the work end, or use repair.waitFor: Nothing with a remediator that drains",
			"the repair by rule %s waits for the work on %s", rule.Name, some(busy))
	}
}
