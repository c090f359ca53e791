// Package cleanup is the command that does what a controller that was removed too
// early left undone.
package cleanup

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

const registrationWarning = "new nodes may still register with these taints, and nothing will remove them: " +
	"delete them from the kubelet's registerWithTaints, " +
	"from node pools and Karpenter's startupTaints, and remove the admission policy that taints at registration"

type options struct {
	env         *command.Env
	dryRun, yes bool
	format      command.Format
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what an uninstalled controller left on nodes and rules",
		Long: `Remove what an uninstalled controller left on nodes and rules.

It removes the controller's taints, annotations, labels, requests to reboot or
replace nodes, test pods and finalizers, and cancels its tasks. The rules stay.
It refuses while a controller is running.`,
		Example: `  kubectl readiness cleanup --dry-run
  kubectl readiness cleanup --yes`,
		Args:              o.validate,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "Only show what would be done")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask for confirmation")
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) validate(cmd *cobra.Command, args []string) error {
	if o.format.ForPrograms() && !o.yes && !o.dryRun {
		return fmt.Errorf("-o %s cannot ask for confirmation: add --yes or --dry-run", o.format)
	}
	return cobra.NoArgs(cmd, args)
}

func (o *options) run(ctx context.Context, client *cluster.Client, _ []string) error {
	report := &Report{DryRun: o.dryRun}
	if err := o.refuseIfLive(ctx, client, report); err != nil {
		return err
	}
	job, err := newJob(ctx, client, report)
	if err != nil {
		return err
	}
	if o.dryRun || report.empty() {
		return o.env.Print(o.format, report)
	}
	if !o.format.ForPrograms() {
		if err := o.confirm(report); err != nil {
			return err
		}
	}
	// The question may have been open for long.
	if err := o.refuseIfLive(ctx, client, report); err != nil {
		return err
	}
	if err := job.do(ctx, client); err != nil {
		return err
	}
	if report.Done = true; o.format.ForPrograms() {
		return o.env.Print(o.format, report)
	}
	_, err = fmt.Fprintf(o.env.Out, "Cleaned %s and %s.\n",
		screen.Count(len(report.Nodes), "node"), screen.Count(len(report.Finalizers), "rule"))
	return err
}

// refuseIfLive lets a dry run go on without the leases: it writes nothing.
func (o *options) refuseIfLive(ctx context.Context, client *cluster.Client, report *Report) error {
	const fix = ", and would put everything back: delete the rules and let it clean up, or remove it first"
	leaders, err := client.Leaders(ctx)
	if err != nil && (!o.dryRun || !apierrors.IsForbidden(err)) {
		return fmt.Errorf("cannot tell whether a controller is running: %w", err)
	}
	if err != nil {
		report.Miss("could not see whether a controller is running: %v", err)
	}
	if i := slices.IndexFunc(leaders, func(l cluster.Leader) bool { return l.Live }); i >= 0 {
		return fmt.Errorf("a controller is running (%s is the leader in namespace %s)"+fix,
			leaders[i].Holder, leaders[i].Namespace)
	}
	pods, err := client.ControllerPods(ctx)
	switch {
	case apierrors.IsForbidden(err):
		report.Miss("could not see whether a controller runs without leader election: %v", err)
	case err != nil:
		return err
	case len(pods) > 0:
		return fmt.Errorf("a controller is running (pod %s is Ready)"+fix, pods[0])
	}
	return nil
}

func (o *options) confirm(report *Report) error {
	if err := o.env.Print(o.format, report); err != nil || o.yes {
		return err
	}
	fmt.Fprint(o.env.ErrOut, "Go ahead? [y/N] ")
	answer, err := bufio.NewReader(o.env.In).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	if err != nil {
		fmt.Fprintln(o.env.ErrOut)
		return errors.New("no answer, so nothing was changed: pass --yes in a script")
	}
	return command.No("nothing was changed")
}
