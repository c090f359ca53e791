package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	for _, fault := range r.Errors {
		page.Item(0, screen.Bad.Cell("Error"), "%s", fault)
	}
	for _, rule := range r.Rules {
		rule.render(page)
	}
	if r.Skipped > 0 {
		page.Blank()
		page.Text(0, "Skipped %s of other kinds.", screen.Count(r.Skipped, "object"))
	}
}

func label(style screen.Style, word string) screen.Cell { return style.Cell(fmt.Sprintf("%-8s", word)) }

func (r *Rule) render(page *screen.Page) {
	details := "from " + r.File
	if r.Action != "" {
		details = strings.ToLower(string(r.Action)) + ", " + details
	}
	page.Heading(screen.Strong.Cell(cmp.Or(r.Name, "(no name)")), details)
	for _, fault := range r.Errors {
		page.Item(2, label(screen.Bad, "Error"), "%s: %s", r.File, fault)
	}
	switch {
	case r.sound() && r.Validated:
		page.Item(2, label(screen.Good, "Valid"), "%s", nodestate.Summary(r.written))
	case r.sound():
		page.Item(2, label(screen.Warn, "Parses"), "%s; not validated by the API server", nodestate.Summary(r.written))
	}
	if r.Nodes != nil {
		r.renderNodes(page)
		r.renderTests(page)
	}
	r.renderWorkloads(page)
	for _, warning := range r.Warnings {
		page.Item(2, label(screen.Warn, "Warning"), "%s", warning)
	}
}

func nodeLine(page *screen.Page, cell screen.Cell, names []string, note string) {
	if len(names) > 0 {
		page.Item(2, cell, "%s%s: %s", screen.Count(len(names), "node"), note, page.List(names))
	}
}

func (r *Rule) renderNodes(page *screen.Page) {
	n := r.Nodes
	if r.DryRun {
		page.Item(2, label(screen.Normal, "Dry run"), "no node changes; this is what the rule would do without dryRun")
	}
	page.Item(2, label(screen.Normal, "Selects"), "%d of %s", n.Selected, screen.Count(n.Total, "node"))
	if n.Selected > 0 {
		page.Item(2, label(screen.Strong, "Result"), "%s", n.Statuses)
	}
	line := func(cell screen.Cell, names []string, note string) { nodeLine(page, cell, names, note) }
	if len(n.Taint)+len(n.Release)+len(n.Unread) == 0 {
		page.Item(2, label(screen.Good, "Changes"), "no node's taints")
	}
	below, spec := label(screen.Normal, ""), &r.written.Spec
	if line(label(screen.Warn, "Taints"), n.Taint, ""); len(n.Taint) > 0 {
		page.Item(2, below, "On %s, %s.", n.Taint[0], n.reason)
		if spec.HoldAfter != nil {
			page.Item(2, below, "A node in service must first fail for %s (holdAfter).",
				text.Duration(spec.HoldAfter.Duration))
		}
	}
	if line(label(screen.Good, "Releases"), n.Release, ""); len(n.Release) > 0 && spec.ReleaseAfter != nil {
		page.Item(2, below, "A selected node must first pass for %s (releaseAfter).",
			text.Duration(spec.ReleaseAfter.Duration))
	}
	line(label(screen.Normal, "Keeps"), n.Keep, " held")
	line(label(screen.Bad, "Failing"), n.Spare,
		" not tainted, because "+n.limit.Name(r.written)+" is reached (the controller chooses which)")
	line(label(screen.Bad, "Failing"), n.Unknown, " not tainted, because the result is unknown")
	line(label(screen.Warn, "Unknown"), n.Unread, " may be tainted or released, as this command could not read a check")
	n.renderReplacements(page)
	r.renderRepairs(page)
	line(label(screen.Warn, "Note"), n.Bypassed, " bypassed, and so not tainted until that ends")
	line(label(screen.Warn, "Note"), n.Quarantined, " in quarantine, which only a recheck ends")
	line(label(screen.Normal, "Note"), n.Unschedulable, " unschedulable, and so tainted last under a limit")
}

func (r *Rule) renderWorkloads(page *screen.Page) {
	var pods, workloads []string
	for _, pod := range r.Evictions {
		name := pod.Namespace + "/" + pod.Name
		if pod.AfterSeconds > 0 {
			name += fmt.Sprintf(" (after %ds)", pod.AfterSeconds)
		}
		pods = append(pods, name)
	}
	if len(pods) > 0 {
		count := screen.Count(len(pods), "pod")
		if r.EvictionsUncertain {
			count = "up to " + count
		}
		page.Item(2, label(screen.Bad, "Evicts"), "%s, ignoring PodDisruptionBudgets: %s", count, page.List(pods))
	}
	var agents []string
	for _, agent := range r.WaitsFor {
		agents = append(agents, agent.String())
	}
	if len(agents) > 0 {
		page.Item(2, label(screen.Normal, "Needs"), "%s", strings.Join(agents, ", "))
	}
	for _, workload := range r.LockedOut {
		workloads = append(workloads, workload.String())
	}
	if len(workloads) > 0 {
		page.Item(2, label(screen.Warn, "Blocks"), "%s", strings.Join(workloads, ", "))
		page.Item(2, label(screen.Normal, ""), "If a held node needs one of them, give it the toleration %s",
			r.written.Taint.Toleration())
	}
}
