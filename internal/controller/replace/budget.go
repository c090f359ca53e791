package replace

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
)

// reconcileRule gives back what a rule's nodes have earned, and wakes the nodes that the budget concerns.
func (c *Controller) reconcileRule(ctx context.Context, name string) (reconcile.Result, error) {
	rules := c.Rules.Snapshot().Rules
	i := slices.IndexFunc(rules, func(rule *gate.Rule) bool { return rule.Name == name })
	if i < 0 || !rules[i].Replaces() {
		delete(c.spent, name)
		return reconcile.Result{}, nil
	}
	rule := rules[i]
	if err := c.settle(ctx, rule, nil); err != nil {
		return reconcile.Result{}, err
	}
	budget := c.Budgets.Budget(rule)
	if budget == nil {
		return reconcile.Result{}, nil // The rule has changed, which calls again.
	}
	for node, candidate := range c.candidates.all() {
		if c.spent[name] && !budget.Spent() && candidate.answer(rule.UID) == gate.ReplacementWanted {
			c.enqueue(task{node: node})
		}
	}
	c.spent[name] = budget.Spent()

	return reconcile.Result{}, nil
}

// settle brings a rule's stored budget up to date, and in the same write does what else is asked.
func (c *Controller) settle(ctx context.Context, rule *gate.Rule, also func(*v1alpha1.ReplacementBudget)) error {
	passes, allDecided := c.candidates.addPasses(rule.UID, 0), c.Sweeps.Done(rule)
	ended := func(r v1alpha1.ReplacementRequest) bool {
		candidate := c.candidates.get(r.NodeName)
		return allDecided && (candidate.answer(rule.UID) == gate.ReplacementNone || candidate.uid != r.NodeUID)
	}
	// Passes are forgotten before the write. One with no clear answer may have been stored, and to give a
	// replacement back twice would pass the budget.
	c.candidates.addPasses(rule.UID, -passes)
	err := c.Budgets.UpdateBudget(ctx, rule, func(budget *v1alpha1.ReplacementBudget) {
		budget.Used = max(0, budget.Used-passes)
		budget.Requests = slices.DeleteFunc(budget.Requests, ended)
		if also != nil {
			also(budget)
		}
	})
	if err != nil && nodewrite.OutcomeOf(err) != nodewrite.Unsure {
		c.candidates.addPasses(rule.UID, passes)
	}
	return err
}

// charge takes a replacement from the budget for a node, unless that has been done, and says whether the node has
// one. So a restart between the charge and the request costs no second one.
func (c *Controller) charge(ctx context.Context, rule *gate.Rule, name string, uid types.UID) (bool, error) {
	charged := false
	err := c.settle(ctx, rule, func(budget *v1alpha1.ReplacementBudget) {
		if !lists(budget, uid) && !budget.Spent() {
			budget.Used++
			budget.Requests = append(budget.Requests, v1alpha1.ReplacementRequest{NodeName: name, NodeUID: uid})
		}
		charged = lists(budget, uid)
	})
	return charged && err == nil, err
}

func lists(budget *v1alpha1.ReplacementBudget, node types.UID) bool {
	return budget != nil &&
		slices.ContainsFunc(budget.Requests, func(r v1alpha1.ReplacementRequest) bool { return r.NodeUID == node })
}
