package gate

import (
	"slices"
)

// deferredRules returns the rules that the facts defer or postpone.
func (d *decision) deferredRules() map[RuleKey]bool {
	var deferred map[RuleKey]bool
	for key, rule := range d.rules {
		if !d.postponed(rule.Taint) && !d.mayDefer(rule) {
			continue
		}
		if deferred == nil {
			deferred = map[RuleKey]bool{}
		}
		deferred[key] = true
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
	for key, other := range d.rules {
		if key != rule.Key && other.Taint == rule.Taint && other.Selects(d.node) {
			return true
		}
	}
	for key, entry := range d.record.Rules {
		if key != rule.Key && entry.Taint == rule.Taint {
			return true
		}
	}
	return false
}
