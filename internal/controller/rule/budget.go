package rule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// errEdited says that a rule is no longer as the caller knows it.
var errEdited = errors.New("the rule has changed")

// Budget returns a copy of a rule's budget, or nil if it has none or has changed.
func (c *Controller) Budget(rule *gate.Rule) *v1alpha1.ReplacementBudget {
	stored := c.current(rule)
	if stored == nil || !rule.MakesRequests() {
		return nil
	}
	return task.BudgetOf(rule, stored.Status.Replacements, time.Now())
}

// UpdateBudget stores what change makes of a rule's budget. The write is locked, so when it succeeds, the budget
// that change saw was the stored one, and the rule was as the caller knows it.
func (c *Controller) UpdateBudget(ctx context.Context, rule *gate.Rule, change func(*v1alpha1.ReplacementBudget)) error {
	stored := c.current(rule)
	if stored == nil || !rule.MakesRequests() {
		return errEdited
	}
	budget := task.BudgetOf(rule, stored.Status.Replacements, time.Now())
	before := budget.DeepCopy()
	change(budget)
	if equality.Semantic.DeepEqual(budget, before) {
		return nil
	}
	update := stored.Unpack()
	update.Status.Replacements = budget
	result, err := c.putStatus(ctx, update)
	if err == nil && (result.Status.Replacements == nil || len(result.Status.Replacements.Charges) < len(budget.Charges)) {
		err = errors.New("the cluster's CRD drops status.replacements: apply this release's crds.yaml")
	}
	if err != nil {
		return fmt.Errorf("store the budget of rule %s: %w", rule.Name, err)
	}
	return nil
}

// current returns the stored rule, unless it has changed since it was compiled.
func (c *Controller) current(rule *gate.Rule) *rulecache.Stored {
	stored := c.Rules.Get(rule.Name)
	if stored == nil || !stored.Is(rule) {
		return nil
	}
	return stored
}
