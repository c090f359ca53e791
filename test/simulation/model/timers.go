package model

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// The timers are checked by the status of conditions alone. That is written in the node, so the model knows from
// when the manager can have seen it at the earliest.

func (r rule) statusMet(n *node) bool {
	if r.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf && len(r.Spec.Conditions) > 0 {
		return slices.ContainsFunc(r.Spec.Conditions, n.hasStatus)
	}
	return !slices.ContainsFunc(r.Spec.Conditions, func(want v1alpha1.ConditionRequirement) bool {
		return !n.hasStatus(want)
	})
}

// stillAt says that, at a moment, the manager can only have seen versions of the node of which something is true.
func (n *node) stillAt(moment time.Time, is func(*node) bool) bool {
	for version := n; version != nil; version = version.previous {
		switch {
		case version.at.After(moment):
		case !is(version):
			return false
		case version.ours:
			return true
		}
	}
	return true
}

func (w write) tooSoonToRelease(r rule) bool {
	n, wait := w.before, r.Spec.ReleaseAfter
	if wait == nil || !n.holds(r.UID) || r.spent(n) || w.store.RestoredAt().After(n.record[r.UID].HeldSince) {
		return false
	}
	w.Checked["releases under releaseAfter"]++
	return n.stillAt(w.now.Add(-wait.Duration), func(n *node) bool { return !r.statusMet(n) })
}

func (w write) tooSoonToHold(r rule) bool {
	n, wait := w.before, r.Spec.HoldAfter
	aged := slices.ContainsFunc(r.Spec.Conditions, func(c v1alpha1.ConditionRequirement) bool {
		return c.MaxHeartbeatAge != nil
	})
	restored := !w.store.RestoredAt().IsZero()
	if wait == nil || aged || restored || len(r.Spec.Checks) > 0 || r.Spec.RearmOnReboot || r.joining(n, w.Decided) {
		return false
	}
	w.Checked["holds under holdAfter"]++
	return n.stillAt(w.now.Add(-wait.Duration), r.statusMet)
}
