package startup

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

// The report has the slowest start-ups, and text shows the first few of them unless it is wide.
const slowestKept, slowestShown = 20, 5

// FleetReport is the command's result for many nodes.
type FleetReport struct {
	Startups int `json:"startups"`
	// Release is the time until all rules have released a node.
	Release Times `json:"release"`
	// Requirements have the slowest median first.
	Requirements []RequirementTimes `json:"requirements"`
	Slowest      []Startup          `json:"slowest"`
	command.Gaps
}

// Times sums up one step. The percentiles are of the start-ups in which it is done, by nearest rank.
type Times struct {
	Done          int   `json:"done"`
	Waiting       int   `json:"waiting"`
	MedianSeconds int64 `json:"medianSeconds"`
	P90Seconds    int64 `json:"p90Seconds"`
	P99Seconds    int64 `json:"p99Seconds"`

	samples []int64
}

// RequirementTimes are the times until a requirement first passed or was waived.
type RequirementTimes struct {
	Requirement
	Times
	// Last counts the released nodes on which no other requirement passed later.
	Last int `json:"last"`
}

func (t *Times) add(seconds int64, done bool) {
	if done {
		t.samples = append(t.samples, seconds)
	} else {
		t.Waiting++
	}
}

func (t *Times) finish() {
	t.Done = len(t.samples)
	if t.Done == 0 {
		return
	}
	slices.Sort(t.samples)
	percentile := func(p int) int64 { return t.samples[(p*t.Done+99)/100-1] }
	t.MedianSeconds, t.P90Seconds, t.P99Seconds = percentile(50), percentile(90), percentile(99)
}

func summarize(startups []Startup) *FleetReport {
	report := &FleetReport{Startups: len(startups), Requirements: []RequirementTimes{}}
	byRequirement := map[Requirement]*RequirementTimes{}
	for _, s := range startups {
		report.Release.add(s.Seconds, s.Released)
		for _, step := range s.Steps {
			if byRequirement[step.Requirement] == nil {
				byRequirement[step.Requirement] = &RequirementTimes{Requirement: step.Requirement}
			}
			byRequirement[step.Requirement].add(step.Seconds, step.done())
		}
		if s.Released {
			for _, requirement := range s.last() {
				byRequirement[requirement].Last++
			}
		}
	}
	report.Release.finish()
	for _, times := range byRequirement {
		times.finish()
		report.Requirements = append(report.Requirements, *times)
	}
	slices.SortFunc(report.Requirements, func(a, b RequirementTimes) int {
		return cmp.Or(cmp.Compare(b.MedianSeconds, a.MedianSeconds), cmp.Compare(a.String(), b.String()),
			cmp.Compare(a.Kind, b.Kind))
	})
	slices.SortFunc(startups, func(a, b Startup) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Node, b.Node))
	})
	report.Slowest = append([]Startup{}, startups[:min(len(startups), slowestKept)]...)
	return report
}

// Render implements command.Report.
func (r *FleetReport) Render(page *screen.Page) {
	if r.Startups == 0 {
		page.Text(0, "No start-up is on record for these nodes. %s", noneOnRecord)
		return
	}
	page.Heading(screen.Strong.Cell(screen.Count(r.Startups, "start-up")), "time from a node's creation or reboot")
	rows := [][]screen.Cell{screen.Row("MEDIAN", "P90", "P99", "DONE", "WAITING", "LAST", "STEP")}
	for _, requirement := range r.Requirements {
		last := "-"
		if requirement.Last > 0 {
			last = fmt.Sprintf("%d (%d%%)", requirement.Last, 100*requirement.Last/r.Release.Done)
		}
		rows = append(rows, requirement.row(last, requirement.String()))
	}
	page.Table(2, append(rows, r.Release.row("", "release")))
	r.renderSlowest(page)
}

func (t *Times) row(last, step string) []screen.Cell {
	percentiles := []string{"-", "-", "-"}
	if t.Done > 0 {
		percentiles = []string{span(t.MedianSeconds), span(t.P90Seconds), span(t.P99Seconds)}
	}
	return screen.Row(append(percentiles, strconv.Itoa(t.Done), strconv.Itoa(t.Waiting), last, step)...)
}

func (r *FleetReport) renderSlowest(page *screen.Page) {
	page.Heading(screen.Strong.Cell("Slowest nodes"), "")
	slowest := r.Slowest
	if !page.Wide {
		slowest = slowest[:min(len(slowest), slowestShown)]
	}
	rows := [][]screen.Cell{screen.Row("NODE", "TIME", "SINCE", "LAST STEP")}
	for _, s := range slowest {
		var last []string
		for _, requirement := range s.last() {
			last = append(last, requirement.String())
		}
		took := span(s.Seconds)
		if !s.Released {
			took += " so far"
		}
		rows = append(rows, screen.Row(s.Node, took, strings.ToLower(string(s.Trigger)), page.List(last)))
	}
	page.Table(2, rows)
}
