package model

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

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

// settles keeps a node that passes held, for releaseAfter. That is checked by the status of conditions alone.
func (d *decision) settles() bool {
	wait := d.r.Spec.ReleaseAfter
	if wait == nil || !d.wasHeld || d.spent() || d.atRest {
		return false
	}
	failing := func(n *node) bool { return !d.r.statusMet(n) }
	restored := d.store.RestoredAt().After(d.heldSince.earliest)
	return !restored && d.n.stillAt(d.now.Add(-wait.Duration), failing) || d.maybe()
}

// tooSoonToHold says that nothing had gone wrong with the node by the time at which holdAfter must have begun.
func (d *decision) tooSoonToHold() bool {
	wait := d.r.Spec.HoldAfter
	aged := slices.ContainsFunc(d.r.Spec.Conditions, func(c v1alpha1.ConditionRequirement) bool {
		return c.MaxHeartbeatAge != nil
	})
	// These fail by time alone, or for what happened long ago.
	if wait == nil || aged || d.r.hasDaemonSets() || d.awaitsTest() || d.rebooted != nil {
		return false
	}
	begun := d.now.Add(-wait.Duration)
	if len(d.r.Spec.Checks) == 0 && d.store.RestoredAt().IsZero() {
		return d.n.stillAt(begun, d.r.statusMet)
	}
	if d.passedAt.IsZero() || d.store.RestoredAt().After(d.passedAt) {
		return false
	}
	return !slices.ContainsFunc(d.setbacks(d.r), func(s setback) bool {
		return !s.at.Before(d.passedAt) && !s.at.After(begun)
	})
}
