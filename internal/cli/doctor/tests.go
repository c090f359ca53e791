package doctor

import (
	"context"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// checkTests finds a test that can never start, before a node joins and waits for it.
func (e *exam) checkTests(ctx context.Context) (string, error) {
	for _, rule := range e.survey.Compiled {
		if rule.Deleting || rule.Invalid != nil {
			continue
		}
		found, level := e.client.InspectTests(ctx, e.survey, rule), Problem
		if rule.Spec.DryRun {
			level = Warning
		}
		for _, blocker := range found.Blockers {
			e.find(level, blocker.Fix, "a test of rule %s cannot start: %s", rule.Name, blocker.Summary())
		}
		for _, warning := range found.Warnings {
			e.find(Warning, warning.Fix, "rule %s: %s", rule.Name, warning.Summary())
		}
		for _, unseen := range found.Unseen {
			e.find(Skipped, "", "rule %s: %s", rule.Name, unseen)
		}
	}
	if !slices.ContainsFunc(e.survey.Compiled, (*gate.Rule).HasTests) {
		return "no rule has a test", e.noRules
	}
	return "the controller has permission to run the tests, and their pods would be admitted", e.noNodes
}
