package plan

import (
	"context"
	"slices"
	"sync"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// planTests says which nodes a rule would test, and warns of what would keep its tests from running. Those are
// no errors: the Role or the namespace may be applied along with the rule.
func (p *planner) planTests(ctx context.Context, rule *Rule, survey *cluster.Survey) {
	found := p.client.InspectTests(ctx, survey, rule.settled, p.templates)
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
	}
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

// problems leaves out a template that is missing from the cluster, but is in the files.
func (p *planner) problems(rule *Rule, survey *cluster.Survey) []gate.Problem {
	return slices.DeleteFunc(survey.Problems(rule.settled), func(problem gate.Problem) bool {
		return problem.Reason == v1alpha1.ReasonPodTemplateNotFound &&
			slices.ContainsFunc(rule.settled.Spec.Checks, func(c v1alpha1.Check) bool {
				return c.Name == problem.Check && cluster.GivenTemplate(p.templates, c.Test) != nil
			})
	})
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
}
