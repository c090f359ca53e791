package counts

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Summary is a rule's counts. They are complete once the rule's sweep is done.
type Summary struct {
	// Rule is nil if the store does not know the rule.
	Rule   *gate.Rule
	Counts Counts
}

// Line is one node of a report.
type Line struct {
	Node string
	*Row
	ChangedAt time.Time
}

// Report is a summary with the nodes that matter most.
type Report struct {
	Summary
	// Lines has nodes that cannot be written or have a problem first, then held ones, then others that do not
	// pass, each by name.
	Lines []Line
	// Total counts the nodes that could have had a line.
	Total int
}

// Summary returns a rule's summary.
func (s *Store) Summary(rule types.UID) Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[rule]; t != nil {
		return t.summary()
	}
	return Summary{}
}

// Summaries returns the summary of each rule.
func (s *Store) Summaries() []Summary {
	s.mu.Lock()
	defer s.mu.Unlock()
	summaries := make([]Summary, 0, len(s.tables))
	for _, t := range s.tables {
		summaries = append(summaries, t.summary())
	}
	return summaries
}

// Report returns a rule's report, with at most limit lines.
func (s *Store) Report(rule types.UID, limit int) Report {
	var report Report
	s.mu.Lock()
	if t := s.tables[rule]; t != nil {
		report.Summary, report.Lines = t.summary(), make([]Line, 0, t.counts.Matched)
		for node, known := range s.nodes {
			if row := known.of(t.id); row.Row != nil && (row.Selected || row.Failed()) {
				report.Lines = append(report.Lines, Line{node, row.Row, time.Unix(int64(row.changedAt), 0)})
			}
		}
	}
	s.mu.Unlock()

	slices.SortFunc(report.Lines, func(a, b Line) int {
		if a.Row != b.Row && a.rank() != b.rank() {
			return cmp.Compare(a.rank(), b.rank())
		}
		return cmp.Compare(a.Node, b.Node)
	})
	report.Total = len(report.Lines)
	report.Lines = report.Lines[:min(limit, report.Total)]
	return report
}

func (r *Row) rank() int {
	switch {
	case r.Failed():
		return 0
	case r.Problem.Reason != "":
		return 1
	case r.Held:
		return 2
	case len(r.Unmet) > 0:
		return 3
	}
	return 4
}

func (t *table) summary() Summary {
	return Summary{Rule: t.rule, Counts: t.counts.clone()}
}
