package recheck

import (
	"fmt"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Report is the command's result.
type Report struct {
	Nodes []Node `json:"nodes"`
	command.Gaps

	// tests says that one of the rules has a test.
	tests bool
}

// Node is what became of one node.
type Node struct {
	Name string `json:"name"`
	// Rules are asked to recheck the node. With none, the node was not written.
	Rules []string `json:"rules,omitempty"`
	Error string   `json:"error,omitempty"`
}

func (r *request) report(results []cluster.Written) *Report {
	report := &Report{Nodes: []Node{}}
	for _, result := range results {
		node := Node{Name: result.Node.Name}
		if result.Err != nil {
			node.Error = result.Err.Error()
		} else {
			node.Rules = r.rulesOn(result.Node)
			report.tests = report.tests || slices.ContainsFunc(r.rules, func(rule *gate.Rule) bool {
				return rule.HasTests() && slices.Contains(node.Rules, rule.Name)
			})
		}
		report.Nodes = append(report.Nodes, node)
	}
	return report
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	var asked []string
	for _, node := range r.Nodes {
		switch label := "node/" + node.Name; {
		case node.Error != "":
			page.Item(0, screen.Bad.Cell(label), "failed: %s", node.Error)
		case len(node.Rules) == 0:
			page.Item(0, screen.Warn.Cell(label), "skipped: none of the rules is enforced on it")
		default:
			asked = append(asked, node.Name)
		}
	}
	if len(asked) > 0 {
		page.Text(0, "Asked for a recheck of %s: %s.", screen.Count(len(asked), "node"), page.List(asked))
		if r.tests {
			page.Text(0, "A test starts once its node is idle, and nodes in service take turns within the rule's limit.")
		}
		page.Text(0, "To see the result, run 'kubectl readiness nodes'.")
	}
}

func (r *Report) verdict() error {
	failed, skipped := 0, 0
	for _, node := range r.Nodes {
		if node.Error != "" {
			failed++
		} else if len(node.Rules) == 0 {
			skipped++
		}
	}
	switch {
	case failed > 0:
		return fmt.Errorf("could not update %s", screen.Count(failed, "node"))
	case skipped > 0:
		return command.No("skipped " + screen.Count(skipped, "node"))
	case len(r.Nodes) == 0:
		return command.No("found no node to recheck: check the selector and the rules")
	}
	return nil
}
