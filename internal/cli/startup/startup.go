// Package startup is the command that shows where the start-up time of nodes goes.
package startup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
)

const turnOn = "start-up times need a controller that runs with --enable-node-readiness-evaluation"

type options struct {
	env      *command.Env
	selector string
	since    time.Duration
	format   command.Format
}

// evaluation is as much of one as the command reads.
type evaluation struct {
	Spec   v1alpha1.NodeReadinessEvaluationSpec `json:"spec"`
	Status struct {
		Rules []ruleStartup `json:"rules"`
	} `json:"status"`
}

type ruleStartup struct {
	RuleName        string                   `json:"ruleName"`
	ConditionPolicy v1alpha1.ConditionPolicy `json:"conditionPolicy"`
	Startup         *v1alpha1.Startup        `json:"startup"`
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "startup [NODE]",
		Short: "Show which requirements make new nodes slow",
		Long: `Show which requirements make new nodes slow.

Times count from a node's creation, or from its reboot under rearmOnReboot. With
a node's name it draws that node's steps. It reads the evaluations, so the
controller must run with --enable-node-readiness-evaluation.`,
		Example: `  kubectl readiness startup -l pool=gpu --since 24h
  kubectl readiness startup gpu-7`,
		Args:              o.validate,
		ValidArgsFunction: command.First(env.CompleteNodes),
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Only nodes that match this label selector")
	cmd.Flags().DurationVar(&o.since, "since", 0, "Only start-ups that began within this time, such as 24h")
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return errors.New("name one node, or none for all")
	case len(args) == 1 && o.selector != "":
		return errors.New("name a node or give --selector, not both")
	case o.since < 0:
		return errors.New("--since must be a positive duration, such as 24h")
	}
	if _, err := labels.Parse(o.selector); err != nil {
		return fmt.Errorf("--selector does not parse: %w", err)
	}
	return nil
}

func (o *options) run(ctx context.Context, client *cluster.Client, names []string) (err error) {
	var report command.Report
	if len(names) == 1 {
		report, err = o.readNode(ctx, client, names[0])
	} else {
		report, err = o.readFleet(ctx, client)
	}
	if err != nil {
		return err
	}
	return o.env.Print(o.format, report)
}

func (o *options) readNode(ctx context.Context, client *cluster.Client, name string) (*NodeReport, error) {
	stored, err := client.Evaluation(ctx, name)
	if err != nil {
		return nil, err
	}
	if stored == nil {
		if _, err := client.Node(ctx, name); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("node %s has no evaluation: %s", name, turnOn)
	}
	var rules []ruleStartup
	for _, rule := range stored.Status.Rules {
		rules = append(rules, ruleStartup{rule.RuleName, rule.ConditionPolicy, rule.Startup})
	}
	return &NodeReport{Node: name, Startups: startupsOf(name, rules, client.Now(), o.since)}, nil
}

func (o *options) readFleet(ctx context.Context, client *cluster.Client) (report *FleetReport, err error) {
	var selected map[string]bool
	if o.selector != "" {
		if selected, err = client.NodeNames(ctx, o.selector); err != nil {
			return nil, err
		}
	}
	var startups []Startup
	evaluations := 0
	err = cluster.EachEvaluation(ctx, client, func(e *evaluation) {
		evaluations++
		if selected == nil || selected[e.Spec.NodeName] {
			startups = append(startups, startupsOf(e.Spec.NodeName, e.Status.Rules, client.Now(), o.since)...)
		}
	})
	if err != nil {
		return nil, err
	}
	if evaluations == 0 {
		return nil, errors.New("there are no evaluations: " + turnOn)
	}
	return summarize(startups), nil
}
