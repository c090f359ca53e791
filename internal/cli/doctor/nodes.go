package doctor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
)

// nodeStuckAfter is longer than a healthy agent needs to start.
const nodeStuckAfter = 10 * time.Minute

// checkNodes looks for nodes that wait for a person, or for something other than their agent.
func (e *exam) checkNodes(context.Context) (string, error) {
	for _, rule := range e.survey.Compiled {
		e.checkStuck(rule)
		e.checkFailedTests(rule)
		quarantined := e.nodesWhere(rule, func(v *gate.Verdict) bool { return v.Quarantine.Active() })
		if len(quarantined) > 0 {
			e.find(Warning, "fix or replace each node; after a fix, run 'kubectl readiness recheck NODE'",
				"rule %s has quarantined %s", rule.Name, some(quarantined))
		}
		forgotten := e.nodesWhere(rule, func(v *gate.Verdict) bool { return v.TakesPlace() && v.Unschedulable })
		if len(forgotten) > 0 {
			e.find(Warning, "unless they are being drained, fix or delete them: "+
				"the rule taints no more nodes once it holds twice its limit",
				"rule %s holds %s, for which no alert fires: %s",
				rule.Name, screen.Count(len(forgotten), "unschedulable node"), screen.Few(forgotten))
		}
	}
	e.checkRechecks()
	return "no node is stuck or in quarantine, and none has failed a test", cmp.Or(e.noRules, e.noNodes)
}

// checkStuck reports the nodes that a rule has held too long, once for each cause.
func (e *exam) checkStuck(rule *gate.Rule) {
	var stuck nodestate.Groups
	longest := map[string]time.Duration{}
	for i := range e.survey.Nodes {
		decided := &e.survey.Nodes[i]
		v := gate.VerdictOf(decided.Plan.Verdicts, rule.UID)
		if v == nil || !v.Held || !v.WasTainted || !waitsForAPerson(decided, v) {
			continue
		}
		node := nodestate.Of(decided).Only(rule)
		j := slices.IndexFunc(node.Rules, func(r nodestate.Rule) bool { return r.Verdict == v })
		state, since := &node.Rules[j], node.Rules[j].HeldSince
		if since.IsZero() && v.Phase.NeverPassed() { // It registered with the taint, and the controller has not seen it.
			since = decided.Node.CreationTimestamp.Time
		}
		if held := e.survey.Now.Sub(since); !since.IsZero() && (held >= nodeStuckAfter || v.Overdue) {
			stuck.Add(node.Name, state)
			longest[state.Cause()] = max(longest[state.Cause()], held)
		}
	}
	for _, group := range stuck.List() {
		e.find(Problem, "run 'kubectl readiness explain node "+group.Nodes[0]+"'", "rule %s has held %s (%s) for up to %s: %s",
			rule.Name, screen.Count(len(group.Nodes), "node"), screen.Few(group.Nodes),
			screen.Span(longest[group.Cause]), group.Cause)
	}
}

// checkFailedTests needs no patience: no time helps a test that has no attempt left. A repair may, and
// checkRepairs follows that.
func (e *exam) checkFailedTests(rule *gate.Rule) {
	for _, check := range rule.Spec.Checks {
		failed := e.nodesWhere(rule, func(v *gate.Verdict) bool {
			return nodestate.RepairOf(v) == nil &&
				slices.ContainsFunc(v.Tests, func(t gate.TestStatus) bool { return t.Check == check.Name && hasFailed(t) })
		})
		if len(failed) > 0 {
			e.find(Problem, "run 'kubectl readiness explain node "+failed[0]+"'; "+
				"fix and recheck the node, replace it, or correct the test's PodTemplate",
				"test %s of rule %s has failed on %s", check.Name, rule.Name, some(failed))
		}
	}
}

func hasFailed(test gate.TestStatus) bool { return test.State == gate.TestFailed }

// waitsForAPerson is false for a held node that is making progress, that nobody is waiting for, or that has a
// finding of its own.
func waitsForAPerson(decided *cluster.Decided, v *gate.Verdict) bool {
	outOfUse := decided.Node.DeletionTimestamp != nil || v.Unschedulable && !v.Phase.Joining()
	reported := v.Quarantine.Active() || len(marks.Requests(decided.Node)) > 0 || v.Repair.State != "" ||
		slices.ContainsFunc(v.Tests, hasFailed)
	testing := slices.ContainsFunc(v.Tests, func(test gate.TestStatus) bool {
		lacksPartner := test.Spec.Pair != nil && v.Outcome == gate.Unknown
		return test.State == gate.TestQueued && !lacksPartner || test.State.UnderWay()
	})
	// What this program may not read is among the report's gaps, and may well be a test that runs.
	awaitsWork := v.OnlyAwaitsTest() && (nodestate.TestWork(v) != "" || decided.Rules.Hides(v))
	progressing := (testing || awaitsWork || v.State == gate.StateSettling) && !v.Overdue
	return !outOfUse && !reported && !progressing
}

// checkRechecks looks for those that have been asked for, and not carried out.
func (e *exam) checkRechecks() {
	var pending []string
	for i := range e.survey.Nodes {
		if _, asked := e.survey.Nodes[i].Node.Annotations[v1alpha1.RecheckAnnotation]; asked {
			pending = append(pending, e.survey.Nodes[i].Node.Name)
		}
	}
	if len(pending) > 0 {
		e.find(Warning, "if it lasts, "+lookAtController, "the controller still has to recheck %s", some(pending))
	}
}

// nodesWhere names the nodes that a rule selects, and whose verdict passes a test.
func (e *exam) nodesWhere(rule *gate.Rule, test func(*gate.Verdict) bool) []string {
	var names []string
	for i := range e.survey.Nodes {
		decided := &e.survey.Nodes[i]
		if v := gate.VerdictOf(decided.Plan.Verdicts, rule.UID); v != nil && v.Selected && test(v) {
			names = append(names, decided.Node.Name)
		}
	}
	return names
}
