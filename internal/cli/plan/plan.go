// Package plan is the command that says what applying rules would do. It writes nothing.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/manifest"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

type options struct {
	env       *command.Env
	files     []string
	recursive bool
	format    command.Format
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what rules would do, before you apply them",
		Long: `Show what rules would do, before you apply them.

It changes nothing. For each rule it shows whether the rule is valid, which
nodes it would taint, release, test or repair, which stored numbers would fail,
and which pods it would evict. It warns of conflicts with other rules, and of
DaemonSets and kube-system Deployments that do not tolerate the taint.`,
		Example: `  kubectl readiness plan -f rule.yaml
  kustomize build . | kubectl readiness plan -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 || len(o.files) == 0 {
				return errors.New("name each file or directory with -f, or standard input with -f -")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              env.Run(o.run),
	}
	cmd.Flags().StringSliceVarP(&o.files, "filename", "f", nil, "A file or directory with rules, or - for standard input")
	cmd.Flags().BoolVarP(&o.recursive, "recursive", "R", false, "Read subdirectories too")
	utilruntime.Must(cmd.MarkFlagFilename("filename", "json", "yaml", "yml"))
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) run(ctx context.Context, client *cluster.Client, _ []string) error {
	files, err := manifest.Read(o.files, o.recursive, o.env.In)
	if err != nil {
		return err
	}
	if len(files.Rules) == 0 && len(files.Faults) == 0 {
		others := files.Skipped + len(files.Templates)
		found := "only " + screen.Count(others, "other object")
		if others == 0 {
			found = "and no other object either"
		}
		return fmt.Errorf("no NodeReadinessRule in %s, %s", strings.Join(o.files, ", "), found)
	}
	p := &planner{client: client, report: newReport(files), templates: files.Templates}
	if slices.ContainsFunc(p.report.Rules, (*Rule).sound) {
		if err := p.plan(ctx); err != nil {
			return err
		}
	}
	faults := p.report.conclude()
	if err := o.env.Print(o.format, p.report); err != nil || faults == 0 {
		return err
	}
	return command.No(screen.Count(faults, "error") + " to fix before applying")
}

// planner fills in a report.
type planner struct {
	client *cluster.Client
	report *Report
	stored *cluster.Rules
	// templates are those in the files.
	templates []corev1.PodTemplate
}

func (p *planner) plan(ctx context.Context) (err error) {
	p.stored, err = p.client.Rules(ctx)
	served := !errors.Is(err, cluster.ErrNoCRD)
	if served {
		err = p.tolerate(err, "the cluster's rules, so each counts as new and conflicts with them are not shown")
	} else {
		p.report.Miss("could not have the rules validated: %v", err)
	}
	if served && err != nil {
		return err
	}
	for _, rule := range p.report.Rules {
		if !rule.sound() {
			continue
		}
		rule.compile(p.stored.Source(rule.Name), p.client.Now())
		if served {
			if err := p.validate(ctx, rule); err != nil {
				return err
			}
		}
		rule.checkLocally()
	}
	return p.predict(ctx)
}

// tolerate turns a missing permission into a notice.
func (p *planner) tolerate(err error, what string) error {
	if apierrors.IsForbidden(err) {
		p.report.Miss("could not see %s: %v", what, err)
		return nil
	}
	return err
}
