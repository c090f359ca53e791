package gate

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// deferredRules returns the rules that the facts defer or postpone.
func (d *decision) deferredRules() map[types.UID]bool {
	var deferred map[types.UID]bool
	for uid, rule := range d.rules {
		if !d.postponed(rule.Taint) && !d.mayDefer(rule) {
			continue
		}
		if deferred == nil {
			deferred = map[types.UID]bool{}
		}
		deferred[uid] = true
	}
	return deferred
}

func (d *decision) postponed(taint TaintID) bool { return slices.Contains(d.facts.Postponed, taint) }

// mayDefer says that Facts.Deferred names a rule, and that it can safely wait.
func (d *decision) mayDefer(rule *Rule) bool {
	if d.facts.Deferred == nil || rule.Deleting || !d.facts.Deferred(rule) || !rule.Selects(d.node) {
		return false
	}
	// Without this rule's verdict, the other one could lift a taint that this one would keep.
	return !rule.Enforcing() || !d.sharesTaint(rule)
}

// sharesTaint says whether another rule that selects the node, or another entry, has the rule's taint.
func (d *decision) sharesTaint(rule *Rule) bool {
	for uid, other := range d.rules {
		if uid != rule.UID && other.Taint == rule.Taint && other.Selects(d.node) {
			return true
		}
	}
	for uid, entry := range d.record {
		if uid != rule.UID && entry.Taint == rule.Taint {
			return true
		}
	}
	return false
}
