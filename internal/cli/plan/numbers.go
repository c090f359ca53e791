package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/numbers"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Outlier is a stored number that is outside the rule's limits.
type Outlier struct {
	Node    string `json:"node"`
	Partner string `json:"partner,omitempty"`
	Check   string `json:"check"`
	Why     string `json:"why"`
}

// weighNumbers takes the numbers of any rule that has had the check, so that a copy can try out a limit.
func (r *Rule) weighNumbers(survey *cluster.Survey) {
	ledger, selected := survey.Facts.Ledger(), map[types.UID]bool{}
	if ledger == nil {
		return
	}
	for i := range survey.Nodes {
		selected[survey.Nodes[i].Node.UID] = r.settled.Selects(survey.Nodes[i].Node)
	}
	for _, check := range r.settled.Spec.Checks {
		if check.Test == nil || len(check.Test.Measurements) == 0 {
			continue
		}
		alike := func(t *task.Task) bool {
			run := t.Spec.Test
			return selected[t.Spec.NodeUID] && (run.Partner == nil || selected[run.Partner.NodeUID]) &&
				run.Namespace == check.Test.Namespace && run.PodTemplate == check.Test.PodTemplate
		}
		r.noteNumbers(check, numbers.Of(ledger, check, alike))
	}
}

func (r *Rule) noteNumbers(check v1alpha1.Check, all []*numbers.Series) {
	for _, series := range all {
		if series.Limit != nil {
			r.Nodes.Weighed += len(series.Numbers)
		}
		for _, number := range series.Numbers {
			if spec := number.Task.Spec; number.Fault != "" {
				r.Nodes.Outliers = append(r.Nodes.Outliers, Outlier{spec.Node, spec.Partner, check.Name, number.Fault})
			}
		}
	}
	for _, limit := range check.Test.Measurements {
		if len(all) > 0 && !slices.ContainsFunc(all, func(s *numbers.Series) bool { return s.Name == limit.Name }) {
			r.Warnings = append(r.Warnings, "check "+check.Name+": no stored run has written the number "+limit.Name+
				", and without it a result is unknown: check the name")
		}
	}
}

func (n *Nodes) renderNumbers(page *screen.Page) {
	if len(n.Outliers) == 0 {
		if n.Weighed > 0 {
			page.Item(2, label(screen.Good, "Numbers"), "%d stored, all within the limits", n.Weighed)
		}
		return
	}
	page.Item(2, label(screen.Bad, "Numbers"), "%d of %d stored would fail. A pass stands until the node's next test.",
		len(n.Outliers), n.Weighed)
	var rows [][]screen.Cell
	for _, outlier := range n.Outliers {
		name := outlier.Node
		if outlier.Partner != "" {
			name += " with " + outlier.Partner
		}
		rows = append(rows, screen.Row(name, outlier.Check, outlier.Why))
	}
	page.ShortTable(11, screen.Row("NODE", "CHECK", "WHY"), rows)
}
