package doctor

import (
	"context"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

// checkTasks finds what keeps every test and replacement from starting, also while no controller reports it.
func (e *exam) checkTasks(ctx context.Context) (string, error) {
	var needing []string
	level := Warning
	for _, rule := range e.survey.Compiled {
		if !rule.Deleting && cluster.NeedsTasks(rule) {
			needing = append(needing, rule.Name)
			if rule.Enforcing() {
				level = Problem
			}
		}
	}
	if len(needing) == 0 {
		return "no rule tests or replaces nodes", e.noRules
	}
	switch problem, err := e.client.InspectTasks(ctx); {
	case err != nil:
		e.find(Skipped, "", "could not %v", err)
	case problem != nil:
		e.find(level, problem.Fix, "no test or replacement can start for %s (%s): %s",
			screen.Count(len(needing), "rule"), screen.Few(needing), problem.Cause)
	}
	return "the CRD of tasks is installed, and the controller may write them", nil
}
