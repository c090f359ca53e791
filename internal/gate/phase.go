package gate

import "time"

// joiningWindow is how young a node must be, when a rule first meets it, to count as joining.
const joiningWindow = 10 * time.Minute

// Phase is how far a node has come with one rule. The values are stored.
//
//	new ──loses the taint──> open ──passes──┐
//	 └──────────────passes──────────────────┴──> in service, or complete ──reboots──> rejoining ──passes──┐
//	                                                      ^───────────────────────────────────────────────┘
type Phase string

// The phases.
const (
	// PhaseNew is a node that has never passed, and has had the taint all along. It can have run no work.
	PhaseNew Phase = "new"
	// PhaseOpen is a node that has never passed, and has been without the taint, as under a bypass.
	PhaseOpen Phase = "open"
	// PhaseRejoining is a node that has not passed since it rebooted.
	PhaseRejoining Phase = "rejoining"
	// PhaseInService is a node that may be running work. It is stored only while the node is young.
	PhaseInService Phase = "serving"
	// PhaseComplete is a node whose bootstrap is over. The completion marker stores it.
	PhaseComplete Phase = "complete"

	// phaseUnmet is a node of which the record says nothing, so that its age decides.
	phaseUnmet Phase = ""
	// phaseLeft is the same, but for a node that was joining when the rule stopped selecting it.
	phaseLeft Phase = "left"
)

// Joining says that the node has not passed since it was created or rebooted.
func (p Phase) Joining() bool { return p.NeverPassed() || p == PhaseRejoining }

// NeverPassed says that the node has been joining since it was created.
func (p Phase) NeverPassed() bool { return p == PhaseNew || p == PhaseOpen }

// opened returns the phase of a node that is without the taint.
func (p Phase) opened() Phase {
	if p == PhaseNew {
		return PhaseOpen
	}
	return p
}

// findPhase returns the phase in which this decision finds the node.
func (d *decision) findPhase(rule *Rule, stored Phase) Phase {
	switch {
	case rule.CompleteOn(d.node):
		return PhaseComplete
	case stored.Joining():
		return stored
	case stored == phaseUnmet && d.newTo(rule):
		return PhaseNew
	case stored == phaseLeft && d.newTo(rule):
		return PhaseOpen
	}
	return PhaseInService
}

// storePhase puts a phase into the entry, unless findPhase can do without.
func (d *decision) storePhase(r *ruling) {
	settled := r.phase == PhaseInService && (d.newTo(r.Rule) || r.entry.Phase == PhaseInService)
	if r.phase.Joining() || settled {
		r.entry.Phase = r.phase
	} else {
		r.entry.Phase = phaseUnmet
	}
}

// leavePhase is for a node that the rule does not select. One that has rebooted is still joining when it comes back.
func (r *ruling) leavePhase() {
	switch left := r.entry.Phase.Joining() || r.entry.Phase == phaseLeft; {
	case !left || !r.entry.RebootedAt.IsZero():
	case r.Rule.deadlineReplaces(): // For other rules, a node that was open is as good as new.
		r.entry.Phase = phaseLeft
	default:
		r.entry.Phase = phaseUnmet
	}
}

func (d *decision) newTo(rule *Rule) bool {
	return d.young() && !d.node.CreationTimestamp.Time.Before(rule.Created)
}

func (d *decision) young() bool {
	return d.now.Before(d.node.CreationTimestamp.Add(joiningWindow))
}
