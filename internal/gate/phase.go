package gate

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// joiningWindow is how young a node must be, when a rule first meets it, to count as joining.
const joiningWindow = 10 * time.Minute

// findPhase returns the phase in which this decision finds the node.
func (d *decision) findPhase(rule *Rule, stored record.Phase) record.Phase {
	switch {
	case rule.CompleteOn(d.node):
		return record.PhaseComplete
	case stored.Joining():
		return stored
	case stored == record.PhaseUnmet && d.newTo(rule):
		return record.PhaseNew
	case stored == record.PhaseLeft && d.newTo(rule):
		return record.PhaseOpen
	}
	return record.PhaseInService
}

// storePhase puts a phase into the entry, unless findPhase can do without.
func (d *decision) storePhase(r *ruling) {
	settled := r.phase == record.PhaseInService && (d.newTo(r.Rule) || r.entry.Phase == record.PhaseInService)
	if r.phase.Joining() || settled {
		r.entry.Phase = r.phase
	} else {
		r.entry.Phase = record.PhaseUnmet
	}
}

// leavePhase is for a node that the rule does not select. One that has rebooted is still joining when it comes back.
func (r *ruling) leavePhase() {
	switch left := r.entry.Phase.Joining() || r.entry.Phase == record.PhaseLeft; {
	case !left || !r.entry.RebootedAt.IsZero():
	case r.Rule.deadlineReplaces(): // For other rules, a node that was open is as good as new.
		r.entry.Phase = record.PhaseLeft
	default:
		r.entry.Phase = record.PhaseUnmet
	}
}

func (d *decision) newTo(rule *Rule) bool {
	return d.young() && !d.node.CreationTimestamp.Time.Before(rule.Created)
}

func (d *decision) young() bool {
	return d.now.Before(d.node.CreationTimestamp.Add(joiningWindow))
}
