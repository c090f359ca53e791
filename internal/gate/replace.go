package gate

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// longestRecovery bounds the time that a node gets to pass, once facts that were unknown are known again.
const longestRecovery = 5 * time.Minute

// Replacement says whether a rule asks for a new node in place of this one.
type Replacement int

// The answers. Whoever acts on them must still look at the node's pods, and keep to the rule's budget.
const (
	// ReplacementNone takes back a request.
	ReplacementNone Replacement = iota
	// ReplacementKept leaves a request standing, but is no ground for a new one: the node may not be at fault.
	ReplacementKept
	// ReplacementWanted is an overdue node that has failed since it was created.
	ReplacementWanted
)

// Replaces says that the rule asks for new nodes in place of bad ones.
func (r *Rule) Replaces() bool {
	return r.Enforcing() && r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
}

// recovery gives a node time after a spell of unknown. Were a missing DaemonSet created past the deadline, all
// new nodes would otherwise be replaced before its pods could start.
type recovery struct {
	unknown bool
	until   time.Time
}

// replacement must follow the hold, and the storing of the record.
func (d *decision) replacement(r *ruling) Replacement {
	if r.Deferred {
		return ReplacementKept
	}
	unused := r.Rule.Replaces() && r.Held && r.NeverPassed && !r.Opened
	if !unused {
		r.memory.recovery = recovery{}
		return ReplacementNone
	}
	after := r.Rule.Spec.Deadline.After.Duration
	switch {
	case r.Outcome == Unknown:
		r.memory.recovery = recovery{unknown: true}
	case r.memory.recovery.unknown:
		r.memory.recovery = recovery{until: d.now.Add(min(after, longestRecovery))}
	}
	switch {
	case !r.Overdue || r.Outcome == Pass:
		return ReplacementNone
	case r.NoRoom || !r.atFault():
		return ReplacementKept
	case d.now.Before(r.memory.recovery.until) && !d.now.Before(r.HeldSince.Add(after)):
		// A node that is overdue before its deadline has failed a test, which more time would not change.
		d.wakeAt(r.memory.recovery.until)
		return ReplacementKept
	}
	return ReplacementWanted
}

// atFault says that the node fails for more than a test that is still to end.
func (r *ruling) atFault() bool {
	findings := slices.Clone(r.Findings)
	for i := range findings {
		if findings[i].Excuse == ExcuseTestDue {
			findings[i].Outcome = Unknown
		}
	}
	return r.Rule.outcome(findings) == Fail
}
