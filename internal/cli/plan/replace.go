package plan

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Spared is an overdue node that would not be replaced.
type Spared struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

// planReplacements leaves the limit of the budget aside: the controller chooses which nodes it is spent on.
func (p *planner) planReplacements(weigher *cluster.Weigher, rule *Rule, survey *cluster.Survey) {
	if rule.Nodes == nil || !rule.settled.Replaces() || rule.settled.Spec.Repair != nil {
		return
	}
	n, budget := rule.Nodes, task.BudgetOf(rule.settled, rule.applied.Status.Replacements, survey.Now)
	budget.Limit = math.MaxInt32
	for i := range survey.Nodes {
		decided := &survey.Nodes[i]
		name := decided.Node.Name
		if v := verdictOf(decided, rule.settled); !v.Selected || !v.Wants(v1alpha1.TaskActionReplace) {
			continue
		}
		if marks.Requested(decided.Node, v1alpha1.TaskActionReplace) && task.Paid(budget, decided.Node.UID) { // No veto withdraws a request.
			n.Replace = append(n.Replace, name)
			continue
		}
		switch objection, err := weigher.Weigh(decided, rule.settled, budget, nil); {
		case err != nil:
			p.report.Miss("could not see which nodes would be replaced: %v", err)
			n.ReplaceUnread = append(n.ReplaceUnread, name)
		case objection.Obstacle == cluster.ObstacleWork:
			n.ReplaceAwaitsWork = append(n.ReplaceAwaitsWork, name)
		case objection.Why != "":
			n.NotReplaced = append(n.NotReplaced, Spared{name, objection.Why})
		default:
			n.Replace = append(n.Replace, name)
		}
	}
}

// checkRequests gives no error, as the rights may be applied along with the rule.
func (p *planner) checkRequests(ctx context.Context, rule *Rule, survey *cluster.Survey) {
	if problem, err := p.client.InspectRequests(ctx, survey, rule.settled); err != nil {
		p.report.Miss("could not %v", err)
	} else if problem != nil {
		rule.Warnings = append(rule.Warnings, "no node could be rebooted or replaced: "+problem.Message())
	}
}

func (n *Nodes) renderReplacements(page *screen.Page) {
	nodeLine(page, label(screen.Bad, "Replaces"), n.Replace, " overdue, as far as maxReplacements allows")
	nodeLine(page, label(screen.Warn, "Waits"), n.ReplaceAwaitsWork, " overdue, and not replaced while work runs there")
	nodeLine(page, label(screen.Warn, "Unknown"), n.ReplaceUnread, " overdue, and perhaps replaced")
	byWhy := map[string][]string{}
	for _, spared := range n.NotReplaced {
		byWhy[spared.Why] = append(byWhy[spared.Why], spared.Node)
	}
	for _, why := range slices.Sorted(maps.Keys(byWhy)) {
		nodeLine(page, label(screen.Normal, "Spares"), byWhy[why], " overdue, because "+why)
	}
}
