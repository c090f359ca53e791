package replace

import (
	"context"
	"fmt"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
)

// The rights are opt-in, so their absence is normal, and must not use up a budget.
var (
	writeCondition = rights.Right{Verb: "patch", Resource: "nodes", Subresource: "status"}
	deleteClaims   = rights.Right{Verb: "delete", Group: nodeClaims.Group, Resource: nodeClaims.Resource}
	listPods       = rights.Right{Verb: "list", Resource: "pods"}
)

// Needs lists the rights without which a rule cannot replace its nodes.
func (c *Controller) Needs(rule *gate.Rule) []rights.Need {
	if !rule.Replaces() {
		return nil
	}
	const addComponent = "add the Kustomize component config/components/replace, or set the chart value replace.enabled"
	needs := []rights.Need{need(writeCondition, addComponent), need(listPods, "add that permission to its ClusterRole")}
	for _, node := range c.candidates.all() {
		if node.hasClaim && node.answer(rule.UID) == gate.ReplacementWanted {
			return append(needs, need(deleteClaims, addComponent))
		}
	}
	return needs
}

func need(right rights.Right, fix string) rights.Need {
	return rights.Need{Right: right, Problem: gate.Problem{
		Reason: v1alpha1.ReasonReplacementForbidden, Fix: fix,
		Cause: fmt.Sprintf("the controller may not %s, so the deadline only reports overdue nodes", right),
	}}
}

// mayReplace asks afresh, but leaves a right that is known to be missing to the checker.
func (c *Controller) mayReplace(ctx context.Context, node *candidate) (bool, error) {
	needed := []rights.Right{writeCondition, listPods}
	if node.hasClaim {
		needed = append(needed, deleteClaims)
	}
	for _, right := range needed {
		if c.Rights.Missing(right) {
			return false, nil
		}
		if allowed, err := c.Rights.Ask(ctx, right); !allowed {
			return false, err
		}
	}
	return true, nil
}
