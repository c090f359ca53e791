package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	barWidth  = 20
	topCauses = 3
)

// barParts are in the bar's order. The legend names some always, and the others if a node has them.
var barParts = []struct {
	status nodestate.Status
	glyph  string
	always bool
}{
	{nodestate.Released, "█", true},
	{nodestate.Held, "░", true},
	{nodestate.Failing, "!", false},
	{nodestate.Unknown, "?", false},
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	if len(r.Rules) == 0 {
		page.Text(0, "The cluster has no rules.")
	}
	for _, rule := range r.Rules {
		page.Heading(screen.Strong.Cell(rule.Name), nodestate.Summary(rule.rule))
		rule.renderBar(page)
		rule.renderGroups(page)
		rule.renderTests(page)
		rule.renderRetests(page)
		rule.renderNotes(page)
		rule.renderRepairs(page)
		rule.renderReplacements(page)
		for _, problem := range rule.Problems {
			page.Item(2, screen.Bad.Cell("Problem:"), "%s", problem)
		}
	}
	r.renderUnclaimed(page)
	r.renderNext(page)
}

func (r *Report) renderNext(page *screen.Page) {
	pending := func(rule *Rule) bool {
		return rule.States[nodestate.TaintPending]+rule.States[nodestate.LiftPending] > 0
	}
	if slices.ContainsFunc(r.Rules, pending) {
		page.Blank()
		page.Text(0, "If the controller does not catch up, run 'kubectl readiness doctor'.")
	} else if i := slices.IndexFunc(r.Rules, func(rule *Rule) bool { return len(rule.Groups) > 0 }); i >= 0 {
		page.Blank()
		next := "kubectl readiness explain node " + r.Rules[i].Groups[0].Nodes[0]
		page.Line(0, screen.Strong.Cell("Next: "), screen.Normal.Cell(next))
	}
}

func (r *Report) renderUnclaimed(page *screen.Page) {
	if len(r.Unclaimed) == 0 {
		return
	}
	page.Heading(screen.Bad.Cell("Taints without a rule"), "nothing will remove them")
	for _, taint := range slices.Sorted(maps.Keys(r.Unclaimed)) {
		nodes := r.Unclaimed[taint]
		page.Text(2, "%s is on %s: %s", taint, screen.Count(len(nodes), "node"), page.List(nodes))
	}
	page.Text(2, "Add a rule that selects these nodes. Or remove the taint, and stop registering nodes with it.")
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
	var shares []screen.Share
	var legend []screen.Cell
	for _, part := range barParts {
		share := screen.Share{Style: part.status.Style(), Glyph: part.glyph, Count: r.Statuses[part.status]}
		shares = append(shares, share)
		if part.always || share.Count > 0 {
			legend = append(legend, screen.Normal.Cell("  "), share.Style.Cell(share.Glyph),
				screen.Normal.Cell(fmt.Sprintf(" %d %s", share.Count, part.status.Words())))
		}
	}
	cells := slices.Concat(screen.Row("["), screen.Bar(barWidth, shares...), screen.Row("]"), legend)
	page.Line(2, cells...)
}

func (r *Rule) renderGroups(page *screen.Page) {
	for _, status := range unreleased {
		groups := slices.DeleteFunc(slices.Clone(r.Groups), func(g nodestate.Group) bool { return g.Status != status })
		for i, group := range groups {
			if i == topCauses && !page.Wide {
				page.Text(2, "and %s: see -o wide", screen.Count(len(groups)-i, "more cause"))
				break
			}
			label := fmt.Sprintf("%d %s:", len(group.Nodes), strings.ToLower(string(status)))
			page.Item(2, status.Style().Cell(label), "%s", group.Cause)
			page.Text(2+len(label)+1, "on %s", page.List(group.Nodes))
		}
	}
}

func (r *Rule) renderTests(page *screen.Page) {
	var parts []string
	for _, tests := range nodestate.AllTests {
		if r.Tests[tests] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", r.Tests[tests], strings.ToLower(string(tests))))
		}
	}
	if len(parts) > 0 {
		page.Item(2, screen.Normal.Cell("Tests:"), "%s", strings.Join(parts, ", "))
	}
	if len(r.AwaitingTurn) > 0 {
		page.Item(2, screen.Normal.Cell("Waiting for a turn:"), "%s in service with a test due: %s",
			screen.Count(len(r.AwaitingTurn), "node"), page.List(r.AwaitingTurn))
	}
}

func (r *Rule) renderNotes(page *screen.Page) {
	if r.DryRun && len(r.States) > 0 {
		page.Text(2, "Without dryRun it would hold %s, or fewer under its limit.", screen.Count(r.WouldHold, "node"))
	}
	if !r.BypassedUntil.IsZero() {
		page.Item(2, screen.Warn.Cell("Bypassed"), "until %s", text.Moment(r.BypassedUntil))
	}
	if r.Nodes.Overdue > 0 {
		page.Item(2, screen.Bad.Cell("Overdue:"), "%s past the deadline", screen.Count(int(r.Nodes.Overdue), "node"))
	}
	if r.Nodes.Failed > 0 {
		page.Item(2, screen.Alarm.Cell("Not updated:"), "the controller cannot update %s",
			screen.Count(int(r.Nodes.Failed), "node"))
	}
	if r.Unschedulable > 0 {
		page.Item(2, screen.Warn.Cell("Unschedulable:"), "%s cordoned, draining or down, so the deadline does not apply",
			screen.Count(r.Unschedulable, "held node"))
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

func (r *Rule) renderRetests(page *screen.Page) {
	var parts []string
	for _, freshness := range nodestate.AllFreshness {
		if r.Freshness[freshness] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", r.Freshness[freshness], freshness.Words()))
		}
	}
	if len(parts) > 0 {
		page.Item(2, screen.Normal.Cell("Retests:"), "%s", strings.Join(parts, ", "))
	}
	if len(r.NeverIdle) > 0 {
		page.Item(2, screen.Warn.Cell("Never idle:"), "%s with work, and no pass within retest.every: %s",
			screen.Count(len(r.NeverIdle), "node"), page.List(r.NeverIdle))
	}
}

var repairWords = map[gate.RepairState]string{
	gate.RepairExhausted: "with no step left", gate.RepairWanted: "with a step due", gate.RepairRequested: "requested",
	gate.RepairRecovering: "rebooted", gate.RepairWaiting: "not failing for long enough yet",
}

func (r *Rule) renderRepairs(page *screen.Page) {
	var parts []string
	for _, state := range nodestate.RepairStates {
		if nodes := r.Repairs[state]; len(nodes) > 0 {
			parts = append(parts, fmt.Sprintf("%d %s (%s)", len(nodes), repairWords[state], page.List(nodes)))
		}
	}
	if len(parts) > 0 {
		page.Item(2, screen.Warn.Cell("Repairs:"), "%s", strings.Join(parts, ", "))
	}
	if r.RepairPaused != "" {
		page.Item(2, screen.Bad.Cell("Repair paused:"), "%s", r.RepairPaused)
	}
}
