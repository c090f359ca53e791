// Package history is the command that tells what has happened to a node, or to all.
package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
)

// fleetWindow is how far back the fleet's history goes without --since.
const fleetWindow = 24 * time.Hour

type options struct {
	env            *command.Env
	rule, selector string
	since          time.Duration
	format         command.Format
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "history [NODE]",
		Short: "Tell what has failed, what was replaced and what it cost, or one node's story",
		Long: `Tell what has failed, what was replaced and what it cost, or one node's story.

With no node it lists failures, reboots and replacements, and sums up the
node-hours held by rule and cause. With a node it lists its holds, releases,
tests, repairs and bypasses. Both also work for nodes that are gone, as far as
their tasks tell.`,
		Example: `  kubectl readiness history --since 12h
  kubectl readiness history --rule burn-in -l pool=gpu -o json
  kubectl readiness history worker-7`,
		Args:              o.validate,
		ValidArgsFunction: command.First(env.CompleteNodes),
		RunE:              env.Run(o.run),
	}
	cmd.Flags().DurationVar(&o.since, "since", 0, "How far back to look, such as 12h. Without it, 24h, or all of one node's")
	cmd.Flags().StringVar(&o.rule, "rule", "", "Only this rule, which may be deleted by now")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Only nodes that match this label selector, or did")
	command.CompleteFlag(cmd, "rule", env.CompleteRules)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(cmd *cobra.Command, names []string) error {
	switch {
	case len(names) > 1 || slices.Contains(names, ""):
		return errors.New("name one node, or none for the whole fleet")
	case len(names) == 1 && o.rule+o.selector != "":
		return errors.New("--rule and -l are for the whole fleet: leave them out, or the node")
	case o.since <= 0 && cmd.Flags().Changed("since"):
		return errors.New("--since must be a positive duration, such as 12h")
	}
	return nil
}

func (o *options) run(ctx context.Context, client *cluster.Client, names []string) error {
	if len(names) == 0 {
		report, err := o.readFleet(ctx, client)
		if err != nil {
			return err
		}
		return o.env.Print(o.format, report)
	}
	report, err := readNode(ctx, client, names[0])
	if err != nil {
		return err
	}
	if o.since > 0 {
		report.Entries = slices.DeleteFunc(report.Entries, func(e Entry) bool { return report.now.Sub(e.Time) > o.since })
	}
	return o.env.Print(o.format, report)
}
