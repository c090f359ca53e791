package tasks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// settleBudgets gives back what each rule is owed, and returns when time alone gives back the next replacement.
func (c *Controller) settleBudgets(ctx context.Context) (due time.Time, err error) {
	// Passes are forgotten before the write. One with no clear answer may have been stored, and to give a
	// replacement back twice would pass the budget.
	passes := c.needs.takePasses()
	for _, rule := range c.Rules.Snapshot().Rules {
		if !rule.MakesRequests() {
			continue
		}
		ended := func(request v1alpha1.ReplacementRequest) bool {
			return c.Sweeps.DoneOnce(rule) && !c.needs.of(request.NodeName).KeepsCharge(rule.UID, request.NodeUID)
		}
		settled := false
		failure := c.Budgets.UpdateBudget(ctx, rule, func(budget *task.Budget) {
			due = earliest(due, task.Settle(budget, passes[rule.UID], c.ledger(), time.Now()))
			budget.Requests = slices.DeleteFunc(budget.Requests, ended)
			settled = true
		})
		if failure != nil && (!settled || nodewrite.OutcomeOf(failure) != nodewrite.Unsure) {
			c.needs.addPasses(rule.UID, passes[rule.UID]...)
		}
		if settled { // If not, the rule has changed, which asks for another pass.
			err = errors.Join(err, failure)
		}
	}
	return due, err
}
