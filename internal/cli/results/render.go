package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	for i := range r.Checks {
		r.Checks[i].render(page)
	}
}

func (c *Check) render(page *screen.Page) {
	page.Heading(screen.Strong.Cell(c.Name), "PodTemplate "+c.PodTemplate)
	if c.Passed+len(c.Failed)+len(c.Measurements) == 0 {
		page.Text(2, "No run with a result is stored.")
		return
	}
	page.Text(2, "Latest run of each node: %d passed, %d failed", c.Passed, len(c.Failed))
	named := map[string]bool{}
	for i := range c.Measurements {
		c.Measurements[i].render(page)
		for _, value := range c.Measurements[i].Values {
			named[value.Task] = named[value.Task] || value.Outlier != ""
		}
	}
	var rows [][]screen.Cell
	for _, run := range c.Failed {
		if !named[run.Task] {
			rows = append(rows, screen.Row(run.name(), run.Failure))
		}
	}
	table(page, screen.Row("FAILED", "WHY"), rows)
	table(page, screen.Row("NODE", "FAILED WITH", "PASSED WITH"), partners(page, c.Pairs))
}

func table(page *screen.Page, header []screen.Cell, rows [][]screen.Cell) {
	if len(rows) > 0 {
		page.Blank()
		page.ShortTable(2, header, rows)
	}
}

func (r Run) name() string {
	name := r.Node
	if r.Gone {
		name += " (gone)"
	}
	if r.Partner != "" {
		name += " with " + r.Partner
	}
	return name
}

func (s *Series) render(page *screen.Page) {
	page.Blank()
	page.Item(2, screen.Strong.Cell(s.Name), "%s", s.summary())
	if s.Limit != nil {
		page.Text(4, "wanted %s", s.wanted())
	}
	page.Table(4, histogram(page, s.Values))
	var rows [][]screen.Cell
	for _, value := range s.Values {
		if value.Outlier == "" {
			continue
		}
		why := value.Outlier
		if value.Phase == v1alpha1.TaskSucceeded {
			why += " (it passed when it ran)"
		}
		rows = append(rows, []screen.Cell{screen.Bad.Cell(value.name()), screen.Normal.Cell(why)})
	}
	table(page, screen.Row("OUTLIER", "WHY"), rows)
}

func (s *Series) summary() string {
	what := screen.Count(len(s.Values), "node")
	if s.Values[0].Partner != "" {
		what = screen.Count(len(s.Values), "number") + " from pairs"
	}
	if s.Group != "" {
		what += " with " + s.Group
	}
	if s.EarlierTemplate {
		what += ", under an earlier PodTemplate"
	}
	return fmt.Sprintf("%s ± %s: %s", short(s.Median, 4), short(s.Deviation, 2), what)
}

func (s *Series) wanted() string {
	var parts []string
	add := func(format, limit string) {
		if limit != "" {
			parts = append(parts, fmt.Sprintf(format, limit))
		}
	}
	add("at least %s", string(s.Limit.Min))
	add("at most %s", string(s.Limit.Max))
	add("at most %s below its peers", string(s.Limit.MaxBelowPeers))
	add("at most %s above its peers", string(s.Limit.MaxAbovePeers))
	wanted := strings.Join(parts, ", ")
	if s.Limit.Compares() && len(s.Values) <= task.FewestPeers {
		wanted += fmt.Sprintf(" (a comparison needs %d peers)", task.FewestPeers)
	}
	return wanted
}

// partners has a row for each node. Those that have failed with most others come first.
func partners(page *screen.Page, runs []Run) (rows [][]screen.Cell) {
	byNode := map[string]map[v1alpha1.TaskPhase][]string{}
	note := func(node, partner string, phase v1alpha1.TaskPhase) {
		if byNode[node] == nil {
			byNode[node] = map[v1alpha1.TaskPhase][]string{}
		}
		if !slices.Contains(byNode[node][phase], partner) {
			byNode[node][phase] = append(byNode[node][phase], partner)
		}
	}
	for _, run := range runs {
		note(run.Node, run.Partner, run.Phase)
		note(run.Partner, run.Node, run.Phase)
	}
	failures := func(node string) int { return len(byNode[node][v1alpha1.TaskFailed]) }
	worstFirst := func(a, b string) int { return cmp.Or(failures(b)-failures(a), cmp.Compare(a, b)) }
	for _, node := range slices.SortedFunc(maps.Keys(byNode), worstFirst) {
		list := func(phase v1alpha1.TaskPhase) string {
			return cmp.Or(page.List(slices.Sorted(slices.Values(byNode[node][phase]))), "-")
		}
		rows = append(rows, screen.Row(node, list(v1alpha1.TaskFailed), list(v1alpha1.TaskSucceeded)))
	}
	return rows
}
