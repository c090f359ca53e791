// Package status is the command that sums up each rule.
package status

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

type options struct {
	env    *command.Env
	rule   string
	watch  bool
	format command.Format
	// shown is the last frame of a watch, and interrupted says that a notice has followed it.
	shown       string
	interrupted bool
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	o := &options{env: env}
	cmd := &cobra.Command{
		Use:   "status [RULE]",
		Short: "Show how many nodes each rule holds, and why",
		Example: `  kubectl readiness status
  kubectl readiness status gpu --watch`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: command.First(env.CompleteRules),
		RunE:              env.Run(o.run),
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Show it again whenever something changes")
	o.format.AddFlag(cmd)
	return cmd
}

func (o *options) run(ctx context.Context, client *cluster.Client, args []string) error {
	if len(args) > 0 {
		o.rule = args[0]
	}
	if o.watch {
		return client.Follow(ctx, nil, o)
	}
	rules, err := client.Rules(ctx)
	if err != nil {
		return err
	}
	if _, err := rules.Find(o.rule); err != nil {
		return err
	}
	survey, err := client.Survey(ctx, rules, "")
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	report := summarize(survey, o.rule)
	if err != nil {
		report.Miss("could not see the nodes, so these are the counts that the controller last reported, "+
			"which do not say whether a node without the taint passes: %v", err)
		report.useReportedCounts(rules)
	}
	return o.env.Print(o.format, report)
}

// Surveyed draws a frame of the watch, unless it is the same as the last.
func (o *options) Surveyed(survey *cluster.Survey) (bool, error) {
	if _, err := survey.Find(o.rule); err != nil {
		return true, err
	}
	report := summarize(survey, o.rule)
	if o.format.ForPrograms() {
		return false, o.stream(report)
	}
	page := o.env.Page(o.format)
	report.Render(page)
	if len(report.Unseen) > 0 {
		page.Blank()
		page.Warnings(report.Unseen)
	}
	if !o.changed(page.String()) {
		return false, nil
	}
	page.Blank()
	page.Text(0, "Last change at %s.", text.Moment(survey.Now))
	if page.Terminal() {
		return false, page.Redraw()
	}
	page.Blank()
	return false, page.Flush()
}

func (o *options) stream(report *Report) error {
	data, err := command.Encode(o.format, report)
	if err != nil || !o.changed(string(data)) {
		return err
	}
	if o.format == command.YAML {
		data = append([]byte("---\n"), data...)
	}
	_, err = o.env.Out.Write(data)
	return err
}

func (o *options) changed(frame string) bool {
	changed := frame != o.shown || o.interrupted
	o.shown, o.interrupted = frame, false
	return changed
}

// Interrupted says once that the last frame is getting old.
func (o *options) Interrupted(err error) {
	if !o.interrupted {
		o.env.Warn(fmt.Sprintf("this may be out of date; trying again: %v", err))
	}
	o.interrupted = true
}
