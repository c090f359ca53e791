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
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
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
	Released []string         `json:"released"`
	Waiting  []nodestate.Node `json:"waiting"`
	command.Gaps
}

type options struct {
	env     *command.Env
	names   []string
	rule    string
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
		Long: `Wait until nodes are released: the named ones, or else all.

A node is released when it has no readiness taint, and none is about to be
added. A named node that does not exist yet is waited for.`,
		Example: `  kubectl readiness wait worker-7 --timeout 5m
  kubectl readiness wait --rule gpu`,
		ValidArgsFunction: env.CompleteNodes,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringVar(&o.rule, "rule", "", "Wait only for this rule")
	cmd.Flags().DurationVar(&o.timeout, "timeout", defaultTimeout, "When to give up; 0 looks once")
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
		progress += "; " + first.Name + " is " + string(first.State) + ": " + reason(first)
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
		case node.Held || node.State == nodestate.TaintPending || undecided(survey, &node):
			report.Waiting = append(report.Waiting, node)
		case rule == nil || len(o.names) > 0 || node.Concerned():
			report.Released = append(report.Released, node.Name)
		}
	}
	for _, name := range o.names {
		if !seen[name] {
			missing := nodestate.Node{Name: name, State: absent, Rules: []nodestate.Rule{}}
			report.Waiting = append(report.Waiting, missing)
		}
	}
	return report
}

// undecided says that a failing node is untainted only for the moment, as the controller
// has not reported that maxHeld is full.
func undecided(survey *cluster.Survey, node *nodestate.Node) bool {
	return slices.ContainsFunc(node.Rules, func(rule nodestate.Rule) bool {
		if rule.State != gate.StateWaiting {
			return false
		}
		source := survey.Source(rule.Name)
		limited := meta.IsStatusConditionTrue(source.Status.Conditions, v1alpha1.ConditionLimited)
		return source.Status.ObservedGeneration < source.Generation || !limited
	})
}

// done is false with no nodes at all: a pipeline that waits for a pool expects some.
func (r *Report) done() bool { return len(r.Waiting) == 0 && len(r.Released) > 0 }

func (r *Report) count() string {
	if total := len(r.Released) + len(r.Waiting); total > 0 {
		return fmt.Sprintf("%d of %s released", len(r.Released), screen.Count(total, "node"))
	}
	return "no node to wait for yet"
}

func reason(node *nodestate.Node) string {
	if node.State == absent {
		return "the node does not exist"
	}
	return node.Reason()
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	if r.done() {
		page.Text(0, "%s released: %s", screen.Count(len(r.Released), "node"), page.List(r.Released))
	}
	if len(r.Waiting) == 0 {
		return
	}
	rows := [][]screen.Cell{screen.Row("NAME", "STATE", "REASON")}
	for i := range r.Waiting {
		node := &r.Waiting[i]
		rows = append(rows, []screen.Cell{{Text: node.Name}, nodestate.Cell(node.State), {Text: reason(node)}})
	}
	page.Table(0, rows)
}
