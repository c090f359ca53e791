package status

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	barWidth    = 20
	topBlockers = 3
)

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	if len(r.Rules) == 0 {
		page.Text(0, "The cluster has no rules.")
	}
	for _, rule := range r.Rules {
		page.Heading(screen.Strong.Cell(rule.Name), nodestate.Summary(rule.rule))
		rule.renderBar(page)
		rule.renderBlockers(page)
		rule.renderStates(page)
		rule.renderReplacements(page)
		for _, problem := range rule.Problems {
			page.Item(2, screen.Bad.Cell("Problem:"), "%s", problem)
		}
	}
	r.renderUnclaimed(page)
	if slices.ContainsFunc(r.Rules, func(rule *Rule) bool {
		return rule.States[nodestate.TaintPending]+rule.States[nodestate.LiftPending] > 0
	}) {
		page.Blank()
		page.Text(0, "If the controller does not catch up, run 'kubectl readiness doctor'.")
	}
}

func (r *Report) renderUnclaimed(page *screen.Page) {
	if len(r.Unclaimed) == 0 {
		return
	}
	page.Heading(screen.Bad.Cell("Unclaimed taints"), "no rule will lift them")
	for _, taint := range slices.Sorted(maps.Keys(r.Unclaimed)) {
		nodes := r.Unclaimed[taint]
		page.Text(2, "%s is on %s: %s", taint, screen.Count(len(nodes), "node"), page.List(nodes))
	}
	page.Text(2, "Enforce a rule that selects these nodes, or stop registering them with the taint and remove it.")
}

func (r *Rule) renderBar(page *screen.Page) {
	if r.uncounted {
		page.Text(2, "Counts unknown.")
		return
	}
	if r.Nodes.Matched == 0 {
		page.Text(2, "No nodes.")
		return
	}
	shares := []screen.Share{
		{Style: screen.Good, Glyph: "█", Count: r.bar.released},
		{Style: screen.Warn, Glyph: "░", Count: r.bar.held},
		{Style: screen.Bad, Glyph: "!", Count: r.bar.overdue}, {Style: screen.Alarm, Glyph: "x", Count: r.bar.failed},
	}
	cells := slices.Concat(screen.Row("["), screen.Bar(barWidth, shares...), screen.Row("]"))
	counts := []int32{r.Nodes.Released, r.Nodes.Held, r.Nodes.Overdue, r.Nodes.Failed}
	for i, name := range []string{"released", "held", "overdue", "failed"} {
		if i < 2 || counts[i] > 0 {
			cells = append(cells, screen.Normal.Cell("  "), shares[i].Style.Cell(shares[i].Glyph),
				screen.Normal.Cell(fmt.Sprintf(" %d %s", counts[i], name)))
		}
	}
	page.Line(2, cells...)
}

func (r *Rule) renderBlockers(page *screen.Page) {
	if r.DryRun && len(r.States) > 0 {
		page.Text(2, "Enforced, it would hold %s, before any limit by maxHeld.", screen.Count(r.WouldHold, "node"))
	}
	for i, blocker := range r.Blockers {
		if i == topBlockers && !page.Wide {
			page.Text(2, "and %s: see -o wide", screen.Count(len(r.Blockers)-i, "more unmet requirement"))
			break
		}
		reason := nodestate.Describe(blocker.Unmet)
		if blocker.varies {
			reason += " (on " + blocker.Nodes[0] + "; others differ)"
		}
		if page.Wide {
			reason += ": " + page.List(blocker.Nodes)
		}
		page.Item(2, screen.Warn.Cell(fmt.Sprintf("%d blocked by", len(blocker.Nodes))), "%s", reason)
	}
}

func (r *Rule) renderStates(page *screen.Page) {
	if !r.BypassedUntil.IsZero() {
		page.Item(2, screen.Warn.Cell("Bypassed"), "until %s", text.Moment(r.BypassedUntil))
	}
	for _, state := range nodestate.Urgency {
		if r.States[state] == 0 {
			continue
		}
		if meaning := nodestate.Meaning(state, &r.rule.Spec); meaning != "" {
			page.Item(2, screen.Warn.Cell(fmt.Sprintf("%d %s:", r.States[state], state)), "%s", meaning)
		}
	}
	if r.Unschedulable > 0 {
		page.Item(2, screen.Warn.Cell(fmt.Sprintf("%d Unschedulable:", r.Unschedulable)),
			"held, but cordoned, draining or down, so the deadline does not apply")
	}
}

func (r *Rule) renderReplacements(page *screen.Page) {
	switch budget := r.Replacements; {
	case budget == nil || budget.Used == 0:
	case budget.Spent():
		page.Item(2, screen.Bad.Cell("Replacement paused:"),
			"%d of %d used (maxReplacements). Find out why new nodes fail.", budget.Used, budget.Limit)
	default:
		page.Item(2, screen.Warn.Cell("Replacements:"), "%d of %d used (maxReplacements)", budget.Used, budget.Limit)
	}
}
