// Package release is the command that gets nodes back in an incident, with or without
// a controller.
package release

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

type options struct {
	env    *command.Env
	rule   string
	reason string
	length time.Duration
	format command.Format
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "release (NODE... | --rule RULE) --for DURATION",
		Short: "Lift taints now, and keep them off for a while",
		Long: `Lift taints now, and keep them off for a while.

It sets the bypass annotation on the nodes or on the rule, and lifts the taints
itself, so it needs no controller. Enforcement resumes when the time is up.`,
		Example: `  kubectl readiness release worker-7 worker-8 --for 30m --reason "INC-42: the probe is wrong"
  kubectl readiness release --rule cni --for 1h`,
		Args:              o.validate,
		ValidArgsFunction: env.CompleteNodes,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringVar(&o.rule, "rule", "", "Bypass this rule on all its nodes")
	cmd.Flags().DurationVar(&o.length, "for", 0, "How long the bypass lasts, such as 30m (required)")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why, for the events and the history of the nodes")
	command.CompleteFlag(cmd, "rule", env.CompleteRules)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(_ *cobra.Command, args []string) error {
	switch {
	case len(args) == 0 && o.rule == "":
		return errors.New("name the nodes to release, or a rule with --rule")
	case len(args) > 0 && o.rule != "":
		return errors.New("name nodes or a rule, not both: a bypass covers all rules of a node, or all nodes of a rule")
	case o.length <= 0:
		return errors.New("say how long the bypass lasts, with a positive duration such as --for 30m")
	case len(o.reason) > gate.NoteLimit:
		return fmt.Errorf("--reason has %d bytes: use at most %d", len(o.reason), gate.NoteLimit)
	}
	return nil
}

func (o *options) run(ctx context.Context, client *cluster.Client, names []string) error {
	rules, err := client.Rules(ctx)
	if err != nil {
		return err
	}
	b := &bypass{rules: rules.Compiled, now: client.Now()}
	// The annotation is in whole seconds, and rounding must not cut it short.
	b.until = b.now.Add(o.length).Add(time.Second - 1).Truncate(time.Second).UTC()
	if b.rule, err = rules.Find(o.rule); err != nil {
		return err
	}
	user, userErr := client.User(ctx)
	b.note = gate.BypassNote{Until: b.until, At: b.now.Truncate(time.Second), By: user, Reason: o.reason, Rule: o.rule}
	var nodes []*corev1.Node
	if b.rule != nil {
		nodes, err = b.bypassRule(ctx, client)
	} else {
		nodes, err = client.Nodes(ctx, names)
	}
	if err != nil {
		return err
	}
	report := b.report(client.WriteNodes(ctx, nodes, b.plan))
	if userErr != nil {
		report.Miss("the history will not say who asked: %v", userErr)
	}
	if err := o.env.Print(o.format, report); err != nil {
		return err
	}
	return report.verdict()
}

// bypassRule annotates the rule first, or a live controller would put the taints back.
// It returns the nodes that have the rule's taint.
func (b *bypass) bypassRule(ctx context.Context, client *cluster.Client) ([]*corev1.Node, error) {
	annotation := map[string]string{
		v1alpha1.BypassAnnotation: text.Moment(b.until), v1alpha1.BypassNoteAnnotation: b.note.Encode(),
	}
	if err := client.PatchRule(ctx, b.rule.Name, cluster.RuleMetadata{Annotations: annotation}); err != nil {
		return nil, err
	}
	b.rule.Bypass = gate.ParseBypass(annotation)
	var nodes []*corev1.Node
	err := client.EachNode(ctx, "", func(node *corev1.Node) {
		if b.concerns(node) {
			nodes = append(nodes, node)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the bypass is set, but only a live controller will lift the taints: %w", err)
	}
	return nodes, nil
}
