// Package wait is the command that blocks until nodes are released.
package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const defaultTimeout = 10 * time.Minute

// absent is the state of a named node that has not registered.
const absent gate.State = "Absent"

// Report is the command's result.
type Report struct {
	// Each node is in one of the lists. Released also has those that no rule selects.
	Released []string         `json:"released"`
	Failing  []nodestate.Node `json:"failing,omitempty"`
	Unknown  []nodestate.Node `json:"unknown,omitempty"`
	Waiting  []nodestate.Node `json:"waiting"`
	// AwaitingTurn is the part of Released that stays in service until it can be tested.
	AwaitingTurn []string `json:"awaitingTurn,omitempty"`
	command.Gaps
}

type options struct {
	env     *command.Env
	names   []string
	rule    string
	passing bool
	timeout time.Duration
	format  command.Format

	report *Report
	// progress is the last notice, and trouble the API server's failure if there is one now.
	progress string
	trouble  error
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "wait [NODE...]",
		Short: "Wait until nodes are released",
		Long: `Wait until nodes are released: the nodes that you name, or else all nodes.

It ends when no node has a readiness taint or is about to get one. Nodes that
are not tainted, but are failing, unknown or still to be tested, are listed; add
--passing to wait for them too. It also waits for a named node that does not
exist yet.`,
		Example: `  kubectl readiness wait worker-7 --timeout 5m
  kubectl readiness wait --rule gpu`,
		ValidArgsFunction: env.CompleteNodes,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringVar(&o.rule, "rule", "", "Wait only for this rule")
	cmd.Flags().BoolVar(&o.passing, "passing", false,
		"Also wait for nodes that are not tainted, but failing, unknown or still to be tested")
	cmd.Flags().DurationVar(&o.timeout, "timeout", defaultTimeout, "How long to wait; 0 checks once")
	command.CompleteFlag(cmd, "rule", env.CompleteRules)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) run(ctx context.Context, client *cluster.Client, names []string) error {
	if o.timeout < 0 {
		return errors.New("--timeout must not be negative")
	}
	o.names = slices.Compact(slices.Sorted(slices.Values(names)))
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	err := client.Follow(ctx, o.names, o)
	switch {
	case err != nil && ctx.Err() == nil:
		return err
	case o.report == nil || o.trouble != nil:
		return fmt.Errorf("could not read the cluster within %s: %w", o.timeout, cmp.Or(o.trouble, err))
	}
	if err := o.env.Print(o.format, o.report); err != nil || o.report.done() {
		return err
	}
	return command.No(fmt.Sprintf("timed out after %s with %s", o.timeout, o.report.count()))
}

// Surveyed implements cluster.Observer.
func (o *options) Surveyed(survey *cluster.Survey) (bool, error) {
	rule, err := survey.Find(o.rule)
	if err != nil {
		return true, err
	}
	o.report, o.trouble = o.tally(survey, rule), nil
	if o.report.done() || o.timeout == 0 {
		return true, nil
	}
	progress := "Waiting: " + o.report.count()
	if len(o.report.Waiting) > 0 {
		first := &o.report.Waiting[0]
		progress += "; " + first.Name + " is " + first.Status.Words() + ": " + first.Reason
	}
	if progress != o.progress {
		o.progress = progress
		o.env.Notice("%s", progress)
	}
	return false, nil
}

// Interrupted implements cluster.Observer.
func (o *options) Interrupted(err error) {
	if o.trouble == nil {
		o.env.Warn("trying again: " + err.Error())
	}
	o.trouble = err
}

func (o *options) tally(survey *cluster.Survey, rule *gate.Rule) *Report {
	report := &Report{Released: []string{}, Waiting: []nodestate.Node{}, Gaps: command.Gaps{Unseen: survey.Unseen()}}
	seen := map[string]bool{}
	for i := range survey.Nodes {
		node := nodestate.Of(&survey.Nodes[i])
		if seen[node.Name] = true; rule != nil {
			node = node.Only(rule)
		}
		switch {
		case o.waitsFor(&node):
			report.Waiting = append(report.Waiting, node)
		case node.Status == nodestate.Failing:
			report.Failing = append(report.Failing, node)
		case node.Status == nodestate.Unknown:
			report.Unknown = append(report.Unknown, node)
		case awaitsTurn(&node):
			report.Released = append(report.Released, node.Name)
			report.AwaitingTurn = append(report.AwaitingTurn, node.Name)
		case rule == nil || len(o.names) > 0 || node.Concerned():
			report.Released = append(report.Released, node.Name)
		}
	}
	for _, name := range o.names {
		if !seen[name] {
			report.Waiting = append(report.Waiting, nodestate.Node{
				Name: name, Status: nodestate.NotSelected, Reason: "the node does not exist",
				State: absent, Rules: []nodestate.Rule{},
			})
		}
	}
	return report
}

func (o *options) waitsFor(node *nodestate.Node) bool {
	if o.passing && (node.Status == nodestate.Failing || node.Status == nodestate.Unknown || awaitsTurn(node)) {
		return true
	}
	return node.Held || slices.ContainsFunc(node.Rules, aboutToTaint)
}

func awaitsTurn(node *nodestate.Node) bool {
	return slices.ContainsFunc(node.Rules, nodestate.Rule.AwaitsTurn)
}

// aboutToTaint says that a failing node is untainted only for the moment. That is so under a limit too, until
// the controller reports that it is reached.
func aboutToTaint(rule nodestate.Rule) bool {
	return rule.State == nodestate.TaintPending || rule.State == gate.StateWaiting && !rule.Limited
}

// done is false with no nodes at all: a pipeline that waits for a pool expects some.
func (r *Report) done() bool { return len(r.Waiting) == 0 && r.total() > 0 }

func (r *Report) total() int {
	return len(r.Released) + len(r.Failing) + len(r.Unknown) + len(r.Waiting)
}

func (r *Report) count() string {
	if total := r.total(); total > 0 {
		return fmt.Sprintf("%d of %s released", len(r.Released), screen.Count(total, "node"))
	}
	return "no node to wait for yet"
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	if r.done() && len(r.Released) > 0 {
		page.Text(0, "%s released: %s", screen.Count(len(r.Released), "node"), page.List(r.Released))
	}
	if r.done() && len(r.AwaitingTurn) > 0 {
		page.Text(0, "%s still to be tested: %s. To wait for that too, add --passing.",
			screen.Count(len(r.AwaitingTurn), "node"), page.List(r.AwaitingTurn))
	}
	if r.done() && len(r.Failing) > 0 {
		page.Text(0, "%s failing but not tainted. To wait for those too, add --passing.",
			screen.Count(len(r.Failing), "node"))
	}
	if r.done() && len(r.Unknown) > 0 {
		page.Text(0, "%s unknown: not tainted, but perhaps failing.", screen.Count(len(r.Unknown), "node"))
	}
	rows := [][]screen.Cell{screen.Row("NAME", "STATUS", "REASON")}
	for _, node := range slices.Concat(r.Waiting, r.Failing, r.Unknown) {
		rows = append(rows, []screen.Cell{{Text: node.Name}, node.Status.Cell(), {Text: node.Reason}})
	}
	if len(rows) > 1 {
		page.Table(0, rows)
	}
}
