package release

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// fewNodes is how many released nodes get a line each, unless the output is wide.
const fewNodes = 20

// Report is the command's result.
type Report struct {
	// Rule is empty if nodes were named.
	Rule  string    `json:"rule,omitempty"`
	Until time.Time `json:"until"`
	Nodes []Node    `json:"nodes"`
	command.Gaps
}

// Node is what became of one node.
type Node struct {
	Name   string   `json:"name"`
	Lifted []string `json:"lifted,omitempty"`
	Kept   []Kept   `json:"kept,omitempty"`
	Error  string   `json:"error,omitempty"`
}

// Kept is a taint that the bypass does not lift.
type Kept struct {
	Taint  string `json:"taint"`
	Reason string `json:"reason"`
}

func (b *bypass) report(results []cluster.Written) *Report {
	report := &Report{Until: b.until, Nodes: []Node{}}
	if b.rule != nil {
		report.Rule = b.rule.Name
	}
	for _, result := range results {
		node := Node{Name: result.Node.Name}
		if result.Err != nil {
			node.Error = result.Err.Error()
		} else {
			node.Lifted, node.Kept = result.Lifted(), b.kept(result.Plan.Apply(result.Node))
		}
		report.Nodes = append(report.Nodes, node)
	}
	return report
}

func (b *bypass) kept(node *corev1.Node) []Kept {
	plan := gate.Decide(node, b.rules, gate.Facts{Observer: check.NodeOnly{}}, b.now)
	state := nodestate.Of(&cluster.Decided{Node: node, Plan: plan})
	var kept []Kept
	for _, taint := range node.Spec.Taints {
		if id := gate.IDOf(taint); id.Permitted() && (b.rule == nil || id == b.rule.Taint) {
			kept = append(kept, Kept{id.String(), whyKept(state.Holders(taint))})
		}
	}
	return kept
}

func whyKept(holders []nodestate.Rule) string {
	// The bypassed rule may be among them, as it too waits for the taint to go.
	i := slices.IndexFunc(holders, func(r nodestate.Rule) bool {
		return r.State == gate.StateFrozen || r.Verdict == nil || r.Verdict.State != gate.StateBypassed
	})
	switch {
	case i < 0:
		return "no rule claims it, so it is not ours to lift; 'kubectl taint' can"
	case holders[i].State == gate.StateFrozen:
		return "rule " + holders[i].Name + " is not enforced, which freezes its taints; " +
			"delete the rule, or use 'kubectl taint'"
	}
	return "rule " + holders[i].Name + " has it too; release that rule as well, or the node"
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	hidden := 0
	for i, node := range r.Nodes {
		if i >= fewNodes && !page.Wide && node.Error == "" && len(node.Kept) == 0 {
			hidden++
			continue
		}
		node.render(page, r.Rule != "")
	}
	if hidden > 0 {
		page.Text(0, "and %s released", screen.Count(hidden, "more node"))
	}
	switch {
	case r.Rule != "" && len(r.Nodes) == 0:
		page.Text(0, "Rule %s held no node, and is bypassed until %s.", r.Rule, text.Moment(r.Until))
	case r.Rule != "":
		page.Text(0, "Rule %s is bypassed until %s. Then enforcement resumes.", r.Rule, text.Moment(r.Until))
	case slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Error == "" }):
		page.Text(0, "Bypassed until %s. Then enforcement resumes.", text.Moment(r.Until))
	}
}

func (n *Node) render(page *screen.Page, byRule bool) {
	label := "node/" + n.Name
	switch {
	case n.Error != "":
		page.Item(0, screen.Bad.Cell(label), "failed: %s", n.Error)
	case len(n.Lifted) > 0:
		page.Item(0, screen.Good.Cell(label), "lifted %s", strings.Join(n.Lifted, ", "))
	case len(n.Kept) == 0 && byRule:
		page.Item(0, screen.Good.Cell(label), "was released meanwhile")
	case len(n.Kept) == 0:
		page.Item(0, screen.Good.Cell(label), "had no readiness taint")
	}
	for _, kept := range n.Kept {
		page.Item(0, screen.Warn.Cell(label), "keeps %s: %s", kept.Taint, kept.Reason)
	}
}

func (r *Report) verdict() error {
	failed, kept := 0, 0
	for _, node := range r.Nodes {
		if node.Error != "" {
			failed++
		} else if len(node.Kept) > 0 {
			kept++
		}
	}
	switch {
	case failed > 0:
		return fmt.Errorf("could not write %s", screen.Count(failed, "node"))
	case kept > 0:
		return command.No("a readiness taint stays on " + screen.Count(kept, "node"))
	}
	return nil
}
