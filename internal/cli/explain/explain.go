// Package explain holds the commands that say why one node is held, and why one pod
// finds no node.
package explain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
)

// New returns the command.
func New(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Show why a node is held, or why a pod is Pending",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("say what to explain: '%[1]s node NAME' or '%[1]s pod NAME'", cmd.CommandPath())
		},
	}
	cmd.AddCommand(newNode(env), newPod(env))
	return cmd
}

func newNode(env *command.Env) *cobra.Command {
	var format command.Format
	cmd := &cobra.Command{
		Use:               "node NAME",
		Aliases:           []string{"nodes", "no"},
		Short:             "Show why a node is held, and what to do next",
		Example:           "  kubectl readiness explain node worker-7",
		Args:              command.One("node"),
		ValidArgsFunction: command.First(env.CompleteNodes),
		RunE: env.Run(func(ctx context.Context, client *cluster.Client, args []string) error {
			report, err := explainNode(ctx, client, args[0])
			if err != nil {
				return err
			}
			return env.Print(format, report)
		}),
	}
	format.AddFlag(cmd)
	return cmd
}

func newPod(env *command.Env) *cobra.Command {
	var format command.Format
	cmd := &cobra.Command{
		Use:               "pod NAME",
		Aliases:           []string{"pods", "po"},
		Short:             "Show which taints keep a Pending pod off which nodes",
		Example:           "  kubectl readiness explain pod trainer-0 -n ml",
		Args:              command.One("pod"),
		ValidArgsFunction: command.First(env.CompletePods),
		RunE: env.Run(func(ctx context.Context, client *cluster.Client, args []string) error {
			namespace, _, err := env.Connection.ToRawKubeConfigLoader().Namespace()
			if err != nil {
				return fmt.Errorf("find the current namespace: %w", err)
			}
			name := args[0]
			if prefix, rest, found := strings.Cut(name, "/"); found {
				namespace, name = prefix, rest
			}
			report, err := explainPod(ctx, client, namespace, name)
			if err != nil {
				return err
			}
			return env.Print(format, report)
		}),
	}
	format.AddFlag(cmd)
	return cmd
}

// readRules goes on without rules where it must: the taints still tell much. Hidden
// says that there may be rules all the same.
func readRules(
	ctx context.Context, client *cluster.Client, gaps *command.Gaps,
) (rules *cluster.Rules, hidden bool, err error) {
	rules, err = client.Rules(ctx)
	if hidden = apierrors.IsForbidden(err); hidden || errors.Is(err, cluster.ErrNoCRD) {
		gaps.Miss("could not see the rules: %v", err)
		err = nil
	}
	return rules, hidden, err
}
