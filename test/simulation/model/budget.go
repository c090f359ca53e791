package model

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

func (r rule) budget() v1alpha1.ReplacementBudget {
	if r.Status.Replacements == nil {
		return v1alpha1.ReplacementBudget{}
	}
	return *r.Status.Replacements
}

func (r rule) lists(node types.UID) bool {
	isFor := func(request v1alpha1.ReplacementRequest) bool { return request.NodeUID == node }
	return slices.ContainsFunc(r.budget().Requests, isFor)
}

func (r versions) charged(n *node) bool {
	return slices.ContainsFunc(r.withStatus, func(r rule) bool { return r.lists(n.UID) })
}

// checkBudget: the budget is never exceeded. Each node that it newly lists uses one replacement, and only a node's
// first pass gives any back.
func (v view) checkBudget(change apiserver.Change) error {
	if change.After == nil {
		return nil
	}
	before, r := rule{change.Before.(*v1alpha1.NodeReadinessRule)}, rule{change.After.(*v1alpha1.NodeReadinessRule)}
	was, is := before.budget(), r.budget()
	used := was.Used
	charges := int32(0)
	for _, request := range is.Requests {
		if !before.lists(request.NodeUID) {
			charges++
		}
	}
	v.credit[r.UID] -= max(0, used+charges-is.Used)
	switch {
	case v.credit[r.UID] < 0:
		return fmt.Errorf("rule %s got back a replacement that no node earned: %+v became %+v", r.Name, was, is)
	case charges > 0 && (!r.replaces() || is.Used > *r.Spec.Deadline.MaxReplacements):
		return fmt.Errorf("rule %s exceeded its budget: %+v", r.Name, is)
	}
	return nil
}
