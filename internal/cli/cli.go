// Package cli puts the kubectl plugin's commands together.
package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cleanup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/doctor"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/history"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodes"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/plan"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/recheck"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/release"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/results"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/startup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/status"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/wait"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/version"
)

// The exit codes. Scripts rely on them.
const (
	ExitOK = 0
	// ExitError says that the command could not do its job.
	ExitError = 1
	// ExitNo says that it did, and that the answer is no.
	ExitNo = 2
)

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams, clock clock.PassiveClock) int {
	root := New(streams, clock)
	root.SetArgs(append([]string{}, args...)) // For nil, cobra would take the process's own.
	err := command.RefuseDroppedFlags(root, args)
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err == nil {
		return ExitOK
	}
	page := screen.NewPage(streams.ErrOut)
	page.Item(0, screen.Bad.Cell("error:"), "%v", err)
	_ = page.Flush() // There is nowhere left to report to.
	if _, no := errors.AsType[command.No](err); no {
		return ExitNo
	}
	return ExitError
}

// New returns the root command.
func New(streams genericiooptions.IOStreams, clock clock.PassiveClock) *cobra.Command {
	env := &command.Env{IOStreams: streams, Clock: clock, Connection: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:   "kubectl-readiness",
		Short: "Show why nodes are held, and what a NodeReadinessRule would do",
		Long: `Show why nodes are held, and what a NodeReadinessRule would do.

Start with 'status', then 'explain node NAME'. The commands read the cluster
themselves, so they also work while the controller is down.`,
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl readiness"},
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see '%s --help'", err, cmd.CommandPath())
	})
	// Without cobra's -v, which means something else to kubectl.
	root.Flags().Bool("version", false, "Print the plugin's version")
	env.Connection.AddFlags(root.PersistentFlags())
	root.AddCommand(
		status.New(env), nodes.New(env), explain.New(env), plan.New(env), doctor.New(env), wait.New(env),
		results.New(env), startup.New(env), history.New(env), release.New(env), recheck.New(env), cleanup.New(env),
	)
	command.ShortenHelp(root)
	return root
}
