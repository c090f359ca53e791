// Package command holds what the plugin's commands share: streams, the connection,
// output formats, completion and help.
package command

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

// Env is a command's whole outside world.
type Env struct {
	genericiooptions.IOStreams
	Clock      clock.PassiveClock
	Connection *genericclioptions.ConfigFlags
}

// No is the error of a command that did its job, and whose answer is no.
type No string

func (n No) Error() string { return string(n) }

// Connect returns a client for the cluster that the flags and the kubeconfig name.
func (e *Env) Connect() (*cluster.Client, error) {
	config, err := e.Connection.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	return cluster.New(config, e.Clock)
}

// Run connects, and then runs a command's body.
func (e *Env) Run(
	body func(ctx context.Context, client *cluster.Client, args []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		client, err := e.Connect()
		if err != nil {
			return err
		}
		return body(cmd.Context(), client, Names(args))
	}
}

// Warn writes notices to the error stream.
func (e *Env) Warn(notices ...string) {
	page := screen.NewPage(e.ErrOut)
	page.Warnings(notices)
	_ = page.Flush() // A lost notice must not fail the command.
}

// Notice writes one line of progress to the error stream.
func (e *Env) Notice(format string, args ...any) {
	page := screen.NewPage(e.ErrOut)
	page.Text(0, format, args...)
	_ = page.Flush() // A lost notice must not fail the command.
}
