package tally

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Summary is a rule's counts.
type Summary struct {
	Rule *gate.Rule
	// Settled says that every node has been decided for this version of the rule.
	Settled bool
	// Whole says that the counts cover every node, if for some under an earlier version.
	Whole bool
	// Full says that maxHeld has no room.
	Full     bool
	Counts   Counts
	Activity Activity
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
	// Lines has failed nodes first, then held ones, then others that do not pass, each by name.
	Lines []Line
	// Total counts the nodes that could have had a line.
	Total int
}

// Summary returns a rule's summary. It is not settled if the rule is unknown.
func (t *Tally) Summary(rule types.UID) Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.sheets[rule]; s != nil {
		return s.summary()
	}
	return Summary{}
}

// Summaries returns the summary of each rule.
func (t *Tally) Summaries() []Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	summaries := make([]Summary, 0, len(t.sheets))
	for _, s := range t.sheets {
		summaries = append(summaries, s.summary())
	}
	return summaries
}

// Report returns a rule's report, with at most limit lines.
func (t *Tally) Report(rule types.UID, limit int) Report {
	type ranked struct {
		node string
		cell
	}
	var report Report
	var all []ranked
	t.mu.Lock()
	if s := t.sheets[rule]; s != nil {
		report.Summary, s.activity.First = s.summary(), time.Time{}
		all = make([]ranked, 0, len(s.cells))
		for node, c := range s.cells {
			if c.row.Selected || c.row.Failed() {
				all = append(all, ranked{node, c})
			}
		}
	}
	t.mu.Unlock()

	slices.SortFunc(all, func(a, b ranked) int {
		if a.row != b.row && a.row.rank() != b.row.rank() {
			return cmp.Compare(a.row.rank(), b.row.rank())
		}
		return cmp.Compare(a.node, b.node)
	})
	report.Total = len(all)
	for _, r := range all[:min(limit, len(all))] {
		report.Lines = append(report.Lines, Line{r.node, r.row, time.Unix(r.changedAt, 0)})
	}
	return report
}

func (r *Row) rank() int {
	switch {
	case r.Failed():
		return 0
	case r.Held:
		return 1
	case len(r.Unmet) > 0:
		return 2
	}
	return 3
}

func (s *sheet) summary() Summary {
	counts := s.counts
	counts.Blocked, counts.Shared = maps.Clone(counts.Blocked), maps.Clone(counts.Shared)
	return Summary{Rule: s.rule, Settled: s.settled, Whole: s.whole, Full: s.room() <= 0, Counts: counts, Activity: s.activity}
}
