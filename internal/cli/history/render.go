package history

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

var causeWords = map[v1alpha1.HoldKind]string{
	v1alpha1.HoldQuarantine: "quarantine", v1alpha1.HoldCondition: "condition", v1alpha1.HoldCheck: "check",
	v1alpha1.HoldFailedTest: "failed test", v1alpha1.HoldTest: "awaiting test", v1alpha1.HoldReleaseAfter: "releaseAfter",
}

var phaseWords = map[v1alpha1.TaskPhase]string{
	v1alpha1.TaskPending: "pending", v1alpha1.TaskRunning: "requested",
	v1alpha1.TaskCanceled: "canceled", v1alpha1.TaskFailed: "failed",
}

func words(cause v1alpha1.HoldCause) string {
	return strings.TrimSpace(cmp.Or(causeWords[cause.Kind], "unknown") + " " + cause.Name)
}

// Render implements command.Report.
func (r *FleetReport) Render(page *screen.Page) {
	page.Text(0, "From %s to %s", text.Moment(r.Since), text.Moment(r.Until))
	r.renderFailures(page)
	if len(r.Reboots) > 0 {
		renderRequests(page, "Rebooted", r.Reboots)
	}
	renderRequests(page, "Replaced", r.Replacements)
	r.renderHeld(page)
	page.Blank()
	page.Text(0, "%s", r.Limits)
}

func (s Subject) row(more ...string) []screen.Cell {
	node := s.Node
	if s.Gone {
		node += " (gone)"
	}
	return screen.Row(append([]string{text.Moment(s.Time), node, s.Rule}, more...)...)
}

// renderFailures gives a node's repeated failures one row, so that one which flaps hides no other.
func (r *FleetReport) renderFailures(page *screen.Page) {
	type key struct {
		node string
		gone bool
		heldKey
	}
	keyOf := func(f Failure) key { return key{f.Node, f.Gone, heldKey{f.Rule, f.Cause}} }
	times, nodes := map[key]int{}, map[string]bool{}
	for _, failure := range r.Failures {
		times[keyOf(failure)]++
		nodes[failure.Node] = true
	}
	var rows [][]screen.Cell
	for _, failure := range slices.Backward(r.Failures) {
		why := failure.Why
		if failure.Partner != "" {
			why = "with node " + failure.Partner + ": " + why
		}
		if failure.Task != "" {
			why = "test " + failure.Cause.Name + ": " + why
		}
		if n := times[keyOf(failure)]; n > 0 {
			rows = append(rows, failure.row(strconv.Itoa(n), why))
			delete(times, keyOf(failure))
		}
	}
	page.Heading(screen.Strong.Cell("Failed"), screen.Count(len(nodes), "node"))
	page.ShortTable(2, screen.Row("LAST", "NODE", "RULE", "TIMES", "WHY"), rows)
}

func renderRequests(page *screen.Page, done string, requests []Request) {
	var rows [][]screen.Cell
	met := 0
	for _, request := range slices.Backward(requests) {
		why := request.Why
		switch request.Phase {
		case v1alpha1.TaskSucceeded:
			met++
		case v1alpha1.TaskCanceled, v1alpha1.TaskFailed:
			why = request.Result + "; it was wanted for " + why
		}
		rows = append(rows, request.row(cmp.Or(phaseWords[request.Phase], strings.ToLower(done)), why))
	}
	page.Heading(screen.Strong.Cell(done), screen.Count(met, "node"))
	page.ShortTable(2, screen.Row("TIME", "NODE", "RULE", "STATE", "WHY"), rows)
}

func (r *FleetReport) renderHeld(page *screen.Page) {
	var rows [][]screen.Cell
	for _, held := range r.Held {
		rows = append(rows, screen.Row(hours(held.NodeHours), held.Rule, words(held.Cause), page.List(held.Nodes)))
	}
	page.Heading(screen.Strong.Cell("Held"), hours(r.NodeHours)+" node-hours")
	page.ShortTable(2, screen.Row("NODE-HOURS", "RULE", "CAUSE", "NODES"), rows)
}

func hours(n float64) string {
	if n > 0 && n < 0.01 {
		return "<0.01"
	}
	return fmt.Sprintf("%.2f", n)
}
