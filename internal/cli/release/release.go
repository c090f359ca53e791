// Package release is the command that gets nodes back in an incident, with or without
// a controller.
package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

type options struct {
	command.Selection
	env    *command.Env
	reason string
	length time.Duration
	format command.Format
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "release (NODE... | -l SELECTOR | --rule RULE...) --for DURATION",
		Short: "Remove taints now, and keep them off for a while",
		Long: `Remove taints now, and keep them off for a while.

It sets the bypass annotation on the nodes or on the rules. It removes the taints
and cancels requests to reboot or replace the nodes itself, so it works while
the controller is down. When the time is up, the rules apply again.`,
		Example: `  kubectl readiness release worker-7 worker-8 --for 30m --reason "INC-42: the probe is wrong"
  kubectl readiness release -l pool=gpu --for 30m
  kubectl readiness release --rule cni --rule storage --for 1h`,
		Args:              o.validate,
		ValidArgsFunction: env.CompleteNodes,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringArrayVar(&o.Rules, "rule", nil, "Bypass this rule on all its nodes. Repeat it for more rules")
	cmd.Flags().StringArrayVarP(&o.Selectors, "selector", "l", nil,
		"The nodes that match this label selector. If repeated, all must match")
	cmd.Flags().DurationVar(&o.length, "for", 0, "How long the bypass lasts, such as 30m (required)")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why, for the events and the history of the nodes")
	command.CompleteFlag(cmd, "rule", env.CompleteRules)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(_ *cobra.Command, names []string) error {
	byName, byLabel, byRule := len(names) > 0, len(o.Selectors) > 0, len(o.Rules) > 0
	switch {
	case !byName && !byLabel && !byRule:
		return errors.New("name the nodes to release, or choose them with -l or --rule")
	case byName && byLabel:
		return errors.New("name nodes or use -l, not both")
	case byRule && (byName || byLabel):
		return errors.New("choose nodes or rules, not both: " +
			"a bypass covers all rules of a node, or all nodes of a rule")
	case o.length <= 0:
		return errors.New("say how long the bypass lasts, with a positive duration such as --for 30m")
	case len(o.reason) > bypass.NoteLimit:
		return fmt.Errorf("--reason has %d bytes: use at most %d", len(o.reason), bypass.NoteLimit)
	}
	return o.Validate()
}

func (o *options) run(ctx context.Context, client *cluster.Client, names []string) error {
	rules, err := client.Rules(ctx)
	if err != nil {
		return err
	}
	b := &request{rules: rules.Compiled, now: client.Now()}
	// The annotation is in whole seconds, and rounding must not cut it short.
	b.until = b.now.Add(o.length).Add(time.Second - 1).Truncate(time.Second).UTC()
	// All names are looked up first, so that a typo in one changes nothing.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(o.Rules))) {
		rule, err := rules.Find(name)
		if err != nil {
			return err
		}
		b.named = append(b.named, rule)
	}
	user, userErr := client.User(ctx)
	b.note = bypass.Note{Until: b.until, At: b.now.Truncate(time.Second), By: user, Reason: o.reason}
	var nodes []*corev1.Node
	switch {
	case b.byRule():
		nodes, err = b.bypassRules(ctx, client)
	case len(names) > 0:
		nodes, err = client.Nodes(ctx, names)
	default:
		err = client.EachNode(ctx, o.Selector(), func(node *corev1.Node) { nodes = append(nodes, node) })
	}
	if err != nil {
		return err
	}
	written := client.WriteNodes(ctx, nodes, b.plan)
	report := b.report(written)
	for i := range written {
		b.withdraw(ctx, client, &written[i], &report.Nodes[i])
	}
	if userErr != nil {
		report.Miss("the history will not say who asked: %v", userErr)
	}
	if err := o.env.Print(o.format, report); err != nil {
		return err
	}
	return report.verdict()
}

// bypassRules annotates the rules first, or a running controller would put the taints back.
// It returns the nodes that have a taint of one of them, or a request.
func (b *request) bypassRules(ctx context.Context, client *cluster.Client) ([]*corev1.Node, error) {
	for i, rule := range b.named {
		note := b.note
		note.Rule = rule.Name
		annotations := map[string]string{
			v1alpha1.BypassAnnotation: text.Moment(b.until), v1alpha1.BypassNoteAnnotation: note.Encode(),
		}
		if err := client.PatchRule(ctx, rule.Name, cluster.RuleMetadata{Annotations: annotations}); err != nil {
			if i > 0 {
				err = fmt.Errorf("%w; the bypass is set only on %s, and this command has removed no taint",
					err, strings.Join(b.names()[:i], ", "))
			}
			return nil, err
		}
		rule.Bypass = bypass.Parse(annotations)
	}
	var nodes []*corev1.Node
	err := client.EachNode(ctx, "", func(node *corev1.Node) {
		if len(b.holders(node)) > 0 || b.hasRequest(node) {
			nodes = append(nodes, node)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the bypass is set, but only a running controller will remove the taints: %w", err)
	}
	return nodes, nil
}
