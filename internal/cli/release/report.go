package release

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// fewNodes is how many released nodes get a line each, unless the output is wide.
const fewNodes = 20

// Report is the command's result.
type Report struct {
	// Rules is empty if nodes were chosen.
	Rules []string  `json:"rules,omitempty"`
	Until time.Time `json:"until"`
	Nodes []Node    `json:"nodes"`
	command.Gaps
}

// Node is what became of one node.
type Node struct {
	Name   string   `json:"name"`
	Lifted []string `json:"lifted,omitempty"`
	Kept   []Kept   `json:"kept,omitempty"`
	// Canceled has the requests that were withdrawn.
	Canceled []v1alpha1.TaskAction `json:"canceled,omitempty"`
	Error    string                `json:"error,omitempty"`

	// stored says that the node was written, if only in part.
	stored bool
}

// Kept is a taint that the bypass does not remove.
type Kept struct {
	Taint  string `json:"taint"`
	Reason string `json:"reason"`
}

func (b *request) report(results []cluster.Written) *Report {
	report := &Report{Rules: b.names(), Until: b.until, Nodes: []Node{}}
	for _, result := range results {
		node := Node{Name: result.Node.Name, stored: result.Stored()}
		if result.Err != nil {
			node.Error = result.Err.Error()
		}
		if node.stored {
			node.Lifted = result.Lifted()
			node.Kept = b.kept(result.Plan.Apply(result.Node), result.Refused)
		}
		report.Nodes = append(report.Nodes, node)
	}
	return report
}

func (b *request) kept(node *corev1.Node, refused []record.TaintID) []Kept {
	plan := gate.Decide(node, b.rules, gate.Facts{Observer: check.NodeOnly{}}, b.now)
	state := nodestate.Of(&cluster.Decided{Node: node, Plan: plan})
	var kept []Kept
	for _, taint := range node.Spec.Taints {
		switch id := record.IDOf(taint); {
		case slices.Contains(refused, id):
			kept = append(kept, Kept{id.String(), "the API server refuses to remove it"})
		case id.Permitted() && b.covers(id):
			kept = append(kept, Kept{id.String(), whyKept(state.Holders(taint))})
		}
	}
	return kept
}

func whyKept(holders []nodestate.Rule) string {
	// The bypassed rule may be among them, as it too waits for the taint to go.
	i := slices.IndexFunc(holders, func(r nodestate.Rule) bool {
		return r.Verdict == nil || r.Verdict.State != gate.StateBypassed
	})
	switch {
	case i < 0:
		return "no rule manages it; remove it with 'kubectl taint'"
	case holders[i].State == gate.StateFrozen:
		return "rule " + holders[i].Name + " is invalid, so its taints stay as they are; " +
			"fix or delete the rule, or use 'kubectl taint'"
	}
	return "rule " + holders[i].Name + " has it too; release that rule as well, or the node"
}

func (r *Report) byRule() bool { return len(r.Rules) > 0 }

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	hidden := 0
	for i, node := range r.Nodes {
		if i >= fewNodes && !page.Wide && node.Error == "" && len(node.Kept) == 0 {
			hidden++
			continue
		}
		node.render(page, r.byRule())
	}
	if hidden > 0 {
		page.Text(0, "and %s released", screen.Count(hidden, "more node"))
	}
	if summary := r.summary(); summary != "" {
		page.Text(0, "%s", summary)
	}
}

// summary is the line that people read. It must not sound like success while a node still has its taint.
func (r *Report) summary() string {
	failed, kept := r.count()
	until, subject := text.Moment(r.Until), "Bypassed"
	if len(r.Rules) == 1 {
		subject = "Rule " + r.Rules[0] + " is bypassed"
	} else if len(r.Rules) > 1 {
		subject = "Rules " + strings.Join(r.Rules, ", ") + " are bypassed"
	}
	switch {
	case !r.byRule() && !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.stored }):
		return "" // No bypass was set.
	case failed+kept > 0:
		return fmt.Sprintf("Not released: %d of %s. The bypass that was set ends at %s.",
			failed+kept, screen.Count(len(r.Nodes), "node"), until)
	case len(r.Nodes) == 0:
		return subject + " until " + until + ". No node was held."
	}
	return subject + " until " + until + ". After that, nodes that fail are held again."
}

func (n *Node) render(page *screen.Page, byRule bool) {
	label := "node/" + n.Name
	switch {
	case !n.stored:
	case len(n.Lifted) > 0:
		page.Item(0, screen.Good.Cell(label), "removed %s", strings.Join(n.Lifted, ", "))
	case len(n.Kept) == 0 && byRule:
		page.Item(0, screen.Good.Cell(label), "was released meanwhile")
	case len(n.Kept) == 0:
		page.Item(0, screen.Good.Cell(label), "had no readiness taint")
	}
	for _, action := range n.Canceled {
		page.Item(0, screen.Good.Cell(label), "canceled the request to %s it", cluster.Verb(action))
	}
	for _, kept := range n.Kept {
		page.Item(0, screen.Warn.Cell(label), "keeps %s: %s", kept.Taint, kept.Reason)
	}
	if n.Error != "" {
		page.Item(0, screen.Bad.Cell(label), "failed: %s", n.Error)
	}
}

func (r *Report) count() (failed, kept int) {
	for _, node := range r.Nodes {
		if node.Error != "" {
			failed++
		} else if len(node.Kept) > 0 {
			kept++
		}
	}
	return failed, kept
}

func (r *Report) verdict() error {
	switch failed, kept := r.count(); {
	case !r.byRule() && len(r.Nodes) == 0:
		return command.No("no node matches the selector, so nothing was released")
	case failed > 0:
		return fmt.Errorf("could not update %s", screen.Count(failed, "node"))
	case kept > 0:
		return command.No("a readiness taint stays on " + screen.Count(kept, "node"))
	}
	return nil
}
