package model

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// firstPass is a new node that may have passed a rule.
type firstPass struct {
	rule, node  types.UID
	machineType string
	// at is the last write in which it may have.
	at   time.Time
	used bool
}

// noteFirstPass takes a node for another one where the manager may have lost its past.
func (h *hearing) noteFirstPass(o *options, stored *node) {
	if !o.some(func(o option) bool { return o.firstPass }) {
		return
	}
	for _, known := range h.firstPasses {
		remembered := !stored.tampered && h.store.RestoredAt().Before(stored.CreationTimestamp.Time)
		if known.rule == o.rule.UID && known.node == stored.UID && remembered {
			known.at = h.now
			return
		}
	}
	h.firstPasses = append(h.firstPasses,
		&firstPass{rule: o.rule.UID, node: stored.UID, machineType: stored.machineType(), at: h.now})
}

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

// checkBudget: the budget is never exceeded. Each node that it newly lists uses one replacement, and only a later
// first pass of a node of the same machine type gives that back. No scenario lasts for the day after which time does.
func (v view) checkBudget(change apiserver.Change) error {
	if change.After == nil {
		return nil
	}
	before, r := rule{change.Before.(*v1alpha1.NodeReadinessRule)}, rule{change.After.(*v1alpha1.NodeReadinessRule)}
	added := slices.Clone(r.budget().Charges)
	for _, charge := range before.budget().Charges {
		same := func(c v1alpha1.ReplacementCharge) bool {
			return c.At.Equal(&charge.At) && *c.MachineType == *charge.MachineType
		}
		if i := slices.IndexFunc(added, same); i >= 0 {
			added = slices.Delete(added, i, i+1)
		} else if !v.earnedBack(r, charge) {
			return fmt.Errorf("rule %s got back a replacement that no node of type %q earned", r.Name, *charge.MachineType)
		}
	}
	listed := slices.DeleteFunc(slices.Clone(r.budget().Requests), func(request v1alpha1.ReplacementRequest) bool {
		return before.lists(request.NodeUID)
	})
	switch used := len(r.budget().Charges); {
	case len(listed) != len(added) || int(r.budget().Used) != used:
		return fmt.Errorf("rule %s has not paid once for each request: %+v", r.Name, r.budget())
	case len(added) > 0 && (!r.replaces() || used > int(*r.Spec.Deadline.MaxReplacements)):
		return fmt.Errorf("rule %s exceeded its budget, with %d replacements", r.Name, used)
	}
	return nil
}

func (v view) earnedBack(r rule, charge v1alpha1.ReplacementCharge) bool {
	var oldest *firstPass
	for _, pass := range v.firstPasses {
		// The manager learns of the pass from the answer to its write.
		earns := pass.rule == r.UID && pass.machineType == *charge.MachineType && charge.At.Sub(pass.at) < time.Second
		if earns && !pass.used && (oldest == nil || pass.at.Before(oldest.at)) {
			oldest = pass
		}
	}
	if oldest != nil {
		oldest.used = true
		v.Checked["replacements given back"]++
	}
	return oldest != nil
}
