// Package results is the command that shows what a rule's tests have measured, and who was paired with whom.
package results

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// New returns the command.
func New(env *command.Env) *cobra.Command {
	var format command.Format
	cmd := &cobra.Command{
		Use:   "results RULE",
		Short: "Show what a rule's tests have measured, the outliers, and the pairs",
		Example: `  kubectl readiness results burn-in
  kubectl readiness results burn-in -o json`,
		Args:              command.One("rule"),
		ValidArgsFunction: command.First(env.CompleteRules),
		RunE: env.Run(func(ctx context.Context, client *cluster.Client, args []string) error {
			report, err := read(ctx, client, args[0])
			if err != nil {
				return err
			}
			return env.Print(format, report)
		}),
	}
	format.AddFlag(cmd)
	return cmd
}

// read lists the nodes last, so that one which has just joined is not taken for gone.
func read(ctx context.Context, client *cluster.Client, name string) (*Report, error) {
	rules, err := client.Rules(ctx)
	if err != nil {
		return nil, err
	}
	rule, err := rules.Find(name)
	if err != nil {
		return nil, err
	}
	if rule == nil || !rule.HasTests() {
		return nil, fmt.Errorf("rule %q has no test, and so no results: see 'kubectl readiness status'", name)
	}
	report := &Report{Rule: name}
	f := fleet{rule: name, ledger: task.NewLedger(), present: map[types.UID]bool{}}
	err = client.EachCachedTask(ctx, nil, func(t *task.Task) { f.ledger.Replace(nil, task.Pack(t)) })
	if err != nil {
		return nil, err
	}
	err = client.EachNodeMetadata(ctx, "", func(node *metav1.PartialObjectMetadata) { f.present[node.UID] = true })
	if apierrors.IsForbidden(err) {
		report.Miss("could not see which nodes are gone: %v", err)
		f.present = nil
	} else if err != nil {
		return nil, err
	}
	for _, check := range rule.Spec.Checks {
		if check.Test != nil {
			report.Checks = append(report.Checks, f.check(check))
		}
	}
	return report, nil
}
