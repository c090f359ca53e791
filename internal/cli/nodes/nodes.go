// Package nodes is the command that lists the state of each node.
package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

type options struct {
	held           bool
	rule, selector string
	format         command.Format
}

// Report is the command's result.
type Report struct {
	Nodes []nodestate.Node `json:"nodes"`
	command.Gaps

	now time.Time
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List nodes with their status, the rules that hold them, and why",
		Example: `  kubectl readiness nodes --held
  kubectl readiness nodes --rule gpu -l topology.kubernetes.io/zone=a -o wide`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: env.Run(func(ctx context.Context, client *cluster.Client, _ []string) error {
			report, err := o.read(ctx, client)
			if err != nil {
				return err
			}
			if len(report.Nodes) == 0 && !o.format.ForPrograms() {
				env.Notice("No nodes found.")
			}
			return env.Print(o.format, report)
		}),
	}
	cmd.Flags().BoolVar(&o.held, "held", false, "Only nodes that have a readiness taint")
	cmd.Flags().StringVar(&o.rule, "rule", "", "Only this rule, and the nodes that it selects or holds")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Only nodes that match this label selector")
	command.CompleteFlag(cmd, "rule", env.CompleteRules)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) read(ctx context.Context, client *cluster.Client) (*Report, error) {
	if _, err := labels.Parse(o.selector); err != nil {
		return nil, fmt.Errorf("--selector does not parse: %w", err)
	}
	rules, err := client.Rules(ctx)
	if err != nil {
		return nil, err
	}
	rule, err := rules.Find(o.rule)
	if err != nil {
		return nil, err
	}
	survey, err := client.Survey(ctx, rules, o.selector)
	if err != nil {
		return nil, err
	}
	report := &Report{Nodes: []nodestate.Node{}, Gaps: command.Gaps{Unseen: rules.Unseen()}, now: survey.Now}
	for i := range survey.Nodes {
		node := nodestate.Of(&survey.Nodes[i])
		if rule != nil {
			node = node.Only(rule)
		}
		if (node.Held || !o.held) && (rule == nil || node.Concerned()) {
			report.Nodes = append(report.Nodes, node)
		}
	}
	return report, nil
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	if len(r.Nodes) == 0 {
		return
	}
	rows := [][]screen.Cell{screen.Row("NAME", "STATUS", "HELD-BY", "FOR", "TAINTS", "TESTS", "RETEST", "REASON")}
	for i := range r.Nodes {
		rows = append(rows, r.row(&r.Nodes[i], page.Wide))
	}
	const taintsColumn, testsColumn, retestColumn = 4, 5, 6
	hasTests := slices.ContainsFunc(r.Nodes, func(node nodestate.Node) bool { return node.Tests != "" })
	hasRetests := slices.ContainsFunc(r.Nodes, func(node nodestate.Node) bool { return node.Freshness != "" })
	for i := range rows {
		if !hasRetests {
			rows[i] = slices.Delete(rows[i], retestColumn, retestColumn+1)
		}
		if !hasTests {
			rows[i] = slices.Delete(rows[i], testsColumn, testsColumn+1)
		}
		if !page.Wide {
			rows[i] = slices.Delete(rows[i], taintsColumn, taintsColumn+1)
		}
	}
	page.Table(0, rows)
}

// reason adds what else keeps pods off a node, which is often why its agent fails.
func reason(node *nodestate.Node) string {
	if node.Reason == "" || node.Unschedulable == "" {
		return node.Reason + node.Unschedulable
	}
	return node.Reason + "; " + node.Unschedulable
}

func (r *Report) row(node *nodestate.Node, wide bool) []screen.Cell {
	var holders []string
	var since time.Time
	taints := slices.Clone(node.UnclaimedTaints)
	for _, rule := range node.Rules {
		if !rule.Held {
			continue
		}
		holders, taints = append(holders, rule.Name), append(taints, rule.Taint)
		if !rule.HeldSince.IsZero() && (since.IsZero() || rule.HeldSince.Before(since)) {
			since = rule.HeldSince
		}
	}
	if len(holders) > 2 && !wide {
		holders = []string{holders[0], fmt.Sprintf("+%d", len(holders)-1)}
	}
	age := "-"
	if !since.IsZero() {
		age = screen.Span(r.now.Sub(since))
	}
	slices.Sort(taints)
	row := screen.Row(node.Name, "", cmp.Or(strings.Join(holders, ","), "-"), age,
		cmp.Or(strings.Join(slices.Compact(taints), ","), "-"), cmp.Or(string(node.Tests), "-"),
		cmp.Or(string(node.Freshness), "-"), reason(node))
	row[1] = node.Status.Cell()
	return row
}
