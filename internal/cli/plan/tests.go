package plan

import (
	"context"
	"slices"
	"sync"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// planTests says which nodes a rule would test, and warns of what would keep its tests from running. Those are
// no errors: the Role or the namespace may be applied along with the rule.
func (p *planner) planTests(ctx context.Context, rule *Rule, survey *cluster.Survey) {
	found := p.client.InspectTests(ctx, survey, rule.settled)
	for _, blocker := range found.Blockers {
		rule.Warnings = append(rule.Warnings, "a test could not start: "+blocker.Message())
	}
	for _, warning := range found.Warnings {
		rule.Warnings = append(rule.Warnings, warning.Message())
	}
	p.report.Unseen = append(p.report.Unseen, found.Unseen...)
	if rule.Nodes == nil {
		return
	}
	for i := range survey.Nodes {
		v := verdictOf(&survey.Nodes[i], rule.settled)
		switch name := survey.Nodes[i].Node.Name; {
		case nodestate.TestWork(v) != "":
			rule.Nodes.TestAwaitsWork = append(rule.Nodes.TestAwaitsWork, name)
		case v.AwaitsTurn():
			rule.Nodes.TestAwaitsTurn = append(rule.Nodes.TestAwaitsTurn, name)
		case v.Held && slices.ContainsFunc(v.Tests, func(test gate.TestStatus) bool { return test.State.Due() }):
			rule.Nodes.Test = append(rule.Nodes.Test, name)
		}
		rule.Nodes.noteRetests(survey.Nodes[i].Node.Name, v)
	}
	p.findNewlyDue(ctx, rule, survey)
	rule.findLoners(survey)
	rule.weighNumbers(survey)
}

func retestIsDue(test gate.TestStatus) bool {
	return test.Retest != nil && test.Retest.State != gate.TestNotDue
}

func (n *Nodes) noteRetests(name string, v *gate.Verdict) {
	switch {
	case slices.ContainsFunc(v.Tests, func(test gate.TestStatus) bool { return retestIsDue(test) && test.Work == "" }):
		n.Retest = append(n.Retest, name)
	case slices.ContainsFunc(v.Tests, retestIsDue):
		n.RetestAwaitsWork = append(n.RetestAwaitsWork, name)
	}
}

// dueTests names the checks with a run due.
func dueTests(v *gate.Verdict) (checks []string) {
	for _, test := range v.Tests {
		if test.State.Due() || retestIsDue(test) {
			checks = append(checks, test.Check)
		}
	}
	return checks
}

// findNewlyDue decides again under the stored rule and the cluster's PodTemplates.
func (p *planner) findNewlyDue(ctx context.Context, rule *Rule, survey *cluster.Survey) {
	stored, err := p.stored.Find(rule.Name)
	if err != nil || rule.Action == ActionNone && len(p.templates) == 0 {
		return
	}
	before := sync.OnceValue(func() *cluster.Rules {
		rules := &cluster.Rules{Compiled: []*gate.Rule{stored}}
		p.client.ReadFacts(ctx, rules)
		return rules
	})
	for i := range survey.Nodes {
		due := dueTests(verdictOf(&survey.Nodes[i], rule.settled))
		if len(due) == 0 {
			continue
		}
		decided := before().Decide(survey.Nodes[i].Node, survey.Now)
		wasDue := dueTests(verdictOf(&decided, stored))
		if slices.ContainsFunc(due, func(check string) bool { return !slices.Contains(wasDue, check) }) {
			rule.Nodes.NewlyDue = append(rule.Nodes.NewlyDue, decided.Node.Name)
		}
	}
}

func (r *Rule) findLoners(survey *cluster.Survey) {
	type group struct{ check, labels string }
	members := map[group][]string{}
	for i := range survey.Nodes {
		node := survey.Nodes[i].Node
		for _, test := range verdictOf(&survey.Nodes[i], r.settled).Tests {
			if test.Spec.Pair != nil {
				key := group{test.Check, task.GroupOf(node.Labels, test.Spec)}
				members[key] = append(members[key], node.Name)
			}
		}
	}
	var loners []string
	for _, names := range members {
		if len(names) == 1 {
			loners = append(loners, names[0])
		}
	}
	r.Nodes.NoPartner = slices.Compact(slices.Sorted(slices.Values(loners)))
}

// checkTasks warns the rules that need tasks if the controller could run none.
func (p *planner) checkTasks(ctx context.Context, planned []*Rule) {
	inspect := sync.OnceValues(func() (*gate.Problem, error) { return p.client.InspectTasks(ctx) })
	for _, rule := range planned {
		if !cluster.NeedsTasks(rule.settled) {
			continue
		}
		if problem, err := inspect(); err != nil {
			p.report.Miss("could not %v", err)
		} else if problem != nil {
			rule.Warnings = append(rule.Warnings, "no test or replacement could start: "+problem.Message())
		}
	}
}

func (r *Rule) renderTests(page *screen.Page) {
	switch tested := r.Nodes.Test; {
	case len(tested) > 0:
		page.Item(2, label(screen.Normal, "Tests"), "each node that joins, and %s now: %s",
			screen.Count(len(tested), "node"), page.List(tested))
	case r.written.HasTests():
		page.Item(2, label(screen.Normal, "Tests"), "each node that joins, and no node now")
	}
	nodeLine(page, label(screen.Normal, "Waits"), r.Nodes.TestAwaitsWork, " with a test due, until the work there has ended")
	nodeLine(page, label(screen.Normal, "Waits"), r.Nodes.TestAwaitsTurn, " with a test due, until the limit has room")
	nodeLine(page, label(screen.Normal, "Retests"), r.Nodes.Retest, " due and idle, with no taint")
	nodeLine(page, label(screen.Normal, "Waits"), r.Nodes.RetestAwaitsWork, " with a retest due, until the work there has ended")
	nodeLine(page, label(screen.Warn, "Due"), r.Nodes.NewlyDue, " only because of this edit")
	nodeLine(page, label(screen.Warn, "Alone"), r.Nodes.NoPartner, " with no possible partner under pair.sameLabels")
	r.Nodes.renderNumbers(page)
}
