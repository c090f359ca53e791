// Package recheck is the command that has rules judge nodes afresh.
package recheck

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

type options struct {
	command.Selection
	env    *command.Env
	format command.Format
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "recheck [NODE... | -l SELECTOR] [--rule RULE]...",
		Short: "End a quarantine, and check and test nodes again",
		Long: `End a quarantine, and check and test nodes again.

The rules forget what they know about the nodes: quarantines, failures, test
results, missed deadlines and completed bootstraps. Nodes in service are held
for a test a few at a time, within the rule's limit, and a test starts only once
its node is idle. The command only sets an annotation, so the controller must be
running.`,
		Example: `  kubectl readiness recheck worker-7
  kubectl readiness recheck -l pool=gpu --rule burn-in
  kubectl readiness recheck --rule cni --rule storage`,
		Args:              o.validate,
		ValidArgsFunction: env.CompleteNodes,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringArrayVar(&o.Rules, "rule", nil,
		"Only this rule; without nodes or -l, on all its nodes. Repeat it for more rules")
	cmd.Flags().StringArrayVarP(&o.Selectors, "selector", "l", nil,
		"The nodes that match this label selector. If repeated, all must match")
	command.CompleteFlag(cmd, "rule", env.CompleteRules)
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(_ *cobra.Command, names []string) error {
	switch {
	case len(names)+len(o.Selectors)+len(o.Rules) == 0:
		return errors.New("name the nodes to recheck, or choose them with -l or --rule")
	case len(names) > 0 && len(o.Selectors) > 0:
		return errors.New("name nodes or use -l, not both")
	}
	return o.Validate()
}

func (o *options) run(ctx context.Context, client *cluster.Client, names []string) error {
	rules, err := client.Rules(ctx)
	if err != nil {
		return err
	}
	r, err := newRequest(rules, o.Rules)
	if err != nil {
		return err
	}
	nodes, err := client.Nodes(ctx, names)
	if err == nil && len(names) == 0 {
		err = client.EachNode(ctx, o.Selector(), func(node *corev1.Node) {
			if len(r.rulesOn(node)) > 0 {
				nodes = append(nodes, node)
			}
		})
	}
	if err != nil {
		return err
	}
	report := r.report(client.WriteNodes(ctx, nodes, r.plan))
	if err := o.env.Print(o.format, report); err != nil {
		return err
	}
	return report.verdict()
}

// request is one recheck, for any number of nodes.
type request struct {
	recheck gate.Recheck
	rules   []*gate.Rule
}

func newRequest(rules *cluster.Rules, flags []string) (*request, error) {
	r := &request{recheck: gate.Recheck{v1alpha1.RecheckAll}, rules: rules.Compiled}
	if len(flags) == 0 {
		return r, nil
	}
	r.recheck = gate.ParseRecheck(strings.Join(flags, ","))
	for _, name := range r.recheck {
		rule, err := rules.Find(name)
		if err != nil {
			return nil, err
		}
		if !rule.Enforcing() {
			return nil, fmt.Errorf("rule %s cannot recheck a node: it is a dry run, is not valid, or is being deleted",
				name)
		}
	}
	return r, nil
}

// rulesOn names the rules that would act: those that select the node, or remember something about it.
func (r *request) rulesOn(node *corev1.Node) []string {
	recorded, _ := record.Read(node) // One that cannot be read remembers nothing.
	var names []string
	for _, rule := range r.rules {
		_, recorded := recorded.Rules[rule.Key]
		if r.recheck.Concerns(rule) && (recorded || rule.Selects(node) || rule.CompleteOn(node)) {
			names = append(names, rule.Name)
		}
	}
	return names
}

// plan adds to a recheck that the controller has not acted on yet.
func (r *request) plan(node *corev1.Node, _ []record.TaintID) gate.Plan {
	plan := gate.Plan{Taints: node.Spec.Taints}
	pending := node.Annotations[v1alpha1.RecheckAnnotation]
	merged := gate.ParseRecheck(pending + "," + r.recheck.String()).String()
	if merged != pending && len(r.rulesOn(node)) > 0 {
		plan.Annotations = map[string]*string{v1alpha1.RecheckAnnotation: &merged}
	}
	return plan
}
