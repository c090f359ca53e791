package gate

import "k8s.io/apimachinery/pkg/types"

// deferredRules returns the rules that Facts.Deferred names, and that can safely wait.
func (d *decision) deferredRules() map[types.UID]bool {
	if d.facts.Deferred == nil {
		return nil
	}
	var deferred map[types.UID]bool
	for uid, rule := range d.rules {
		if rule.Deleting || !d.facts.Deferred(rule) || !rule.Selects(d.node) {
			continue
		}
		// Without this rule's verdict, the other one could lift a taint that this one would keep.
		if rule.Enforcing() && d.sharesTaint(rule) {
			continue
		}
		if deferred == nil {
			deferred = map[types.UID]bool{}
		}
		deferred[uid] = true
	}
	return deferred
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
