// Package doctor is the command that looks for what is wrong with an installation.
package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

// Level is how much a finding matters.
type Level string

// The levels. Only a problem makes the exit code say no.
const (
	OK      Level = "OK"
	Warning Level = "Warning"
	Problem Level = "Problem"
	Skipped Level = "Skipped"
)

// Finding is one result of a check.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// Report is the command's result.
type Report struct {
	Findings []Finding `json:"findings"`
	command.Gaps
}

// exam is the state of one run.
type exam struct {
	client *cluster.Client
	report Report
	// check names the one that is running.
	check string

	survey *cluster.Survey
	// noRules and noNodes say why the survey lacks them.
	noRules, noNodes error
}

// New returns the command.
func New(env *command.Env) *cobra.Command {
	var format command.Format
	cmd := &cobra.Command{
		Use:               "doctor",
		Short:             "Find problems in the installation, rules and nodes, and how to fix them",
		Example:           "  kubectl readiness doctor",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: env.Run(func(ctx context.Context, client *cluster.Client, _ []string) error {
			e := &exam{client: client}
			if err := e.run(ctx); err != nil {
				return err
			}
			if err := env.Print(format, &e.report); err != nil {
				return err
			}
			return e.report.verdict()
		}),
	}
	format.AddFlag(cmd)
	return cmd
}

func (e *exam) run(ctx context.Context) error {
	rules, err := e.client.Rules(ctx)
	if err != nil && !errors.Is(err, cluster.ErrNoCRD) && !apierrors.IsForbidden(err) {
		return err
	}
	e.noRules = err
	if e.survey, e.noNodes = e.client.Survey(ctx, rules, ""); e.noNodes != nil && !apierrors.IsForbidden(e.noNodes) {
		return e.noNodes
	}
	e.report.Unseen = rules.Unseen()
	// A check returns what to say if it has found nothing.
	for _, check := range []struct {
		name string
		run  func(context.Context) (string, error)
	}{
		{"crd", e.checkCRD}, {"leader", e.checkLeader}, {"installs", e.checkInstalls}, {"rules", e.checkRules},
		{"taints", e.checkTaints}, {"registration", e.checkRegistration}, {"nodes", e.checkNodes},
		{"conditions", e.checkConditions}, {"agents", e.checkAgents}, {"dns", e.checkDNS}, {"tests", e.checkTests},
		{"tasks", e.checkTasks}, {"repairs", e.checkRepairs},
	} {
		e.check = check.name
		before := len(e.report.Findings)
		switch healthy, err := check.run(ctx); {
		case errors.Is(err, cluster.ErrNoCRD):
			e.find(Skipped, "", "there is no CRD")
		case apierrors.IsForbidden(err):
			e.find(Skipped, "ask for that permission, to run this check", "could not %v", err)
		case err != nil:
			return err
		case len(e.report.Findings) == before:
			e.find(OK, "", "%s", healthy)
		}
	}
	return nil
}

func (e *exam) find(level Level, fix, format string, args ...any) {
	e.report.Findings = append(e.report.Findings, Finding{e.check, level, fmt.Sprintf(format, args...), fix})
}

var levelMarks = map[Level]screen.Cell{
	OK:      screen.Good.Cell("ok  "),
	Warning: screen.Warn.Cell("WARN"),
	Problem: screen.Bad.Cell("FAIL"),
	Skipped: screen.Warn.Cell("skip"),
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	for _, finding := range r.Findings {
		page.Item(0, levelMarks[finding.Level], "%s: %s", finding.Check, finding.Message)
		if finding.Fix != "" {
			page.Item(5, screen.Strong.Cell("Fix:"), "%s", finding.Fix)
		}
	}
}

func (r *Report) verdict() error {
	problems := 0
	for _, finding := range r.Findings {
		if finding.Level == Problem {
			problems++
		}
	}
	if problems > 0 {
		return command.No("found " + screen.Count(problems, "problem"))
	}
	return nil
}
