package gate

import (
	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// applyDeadline acts on a hold that has lasted too long.
func (d *decision) applyDeadline(r *ruling) {
	deadline, reported := r.Rule.Spec.Deadline, r.entry.Overdue
	r.entry.Overdue = false
	if deadline == nil || r.Rule.Spec.DryRun || !reported && d.exemptFromDeadline(r) {
		return
	}
	if due := r.HeldSince.Add(deadline.After.Duration); d.now.Before(due) && !r.overdueByTest() {
		if r.State == StateSettling {
			d.wakeAt(due)
		} else {
			r.Due = due
		}
		return
	}
	r.expired = !reported
	switch {
	case deadline.Action != v1alpha1.DeadlineActionRelease:
		r.entry.Overdue = true
	case r.Rule.BootstrapOnly() || r.Outcome == Pass:
		d.release(r)
	default:
		r.Held, r.State, r.entry.Waived = false, StateWaived, true
		if r.withoutTests == Pass && !r.testFailed() {
			// The runs that are due end with the hold, and the node lacks nothing else.
			r.notePass()
		}
	}
}

// exemptFromDeadline says that nobody is waiting for the node. A new node is not Ready at first, so
// being unschedulable exempts only one in service.
func (d *decision) exemptFromDeadline(r *ruling) bool {
	onlyLent := r.staysAsPartner() && r.Rule.Spec.Deadline.Action != v1alpha1.DeadlineActionRelease
	return onlyLent || d.node.DeletionTimestamp != nil || r.Unschedulable && !r.Phase.Joining()
}
