package gate

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// joiningWindow is how young a node must be, when a rule first meets it, to count as joining.
const joiningWindow = 10 * time.Minute

// ruling is one rule's part of a decision, before the parts are merged.
type ruling struct {
	Verdict
	entry  Entry
	memory ruleMemory
	// complete says that the node has, or gets, the completion marker.
	complete bool
	// unmark lists the markers to remove.
	unmark []string
	// lifts says that the rule wants its taint gone, if no other rule holds the node.
	lifts bool
	// expired says that the deadline passes in this decision.
	expired bool
	// rechecked and rebooted say that this decision acts on a recheck, or on a changed boot ID.
	rechecked, rebooted bool
	// inherited says that the quarantine was another rule's until this decision.
	inherited bool
	// changesEntry says that the plan stores another entry than the node has.
	changesEntry bool
	// failsFreely says that the node, which is in service, fails for a cause that has no limit.
	failsFreely bool
	// withoutTests is the outcome of all but the tests.
	withoutTests Outcome
	tests        []test
	testChanges  []TestChange
}

// enforce decides whether a rule holds a node that it selects. For a dry-run rule it
// skips all that takes time or room, to show where enforcing would end up.
func (d *decision) enforce(r *ruling) {
	rule := r.Rule
	if r.entry.Taint != rule.Taint || !r.WasTainted {
		r.entry.letGo()
	}
	r.complete = rule.CompleteOn(d.node)
	d.recallFailures(r)
	d.inheritQuarantine(r)
	d.noticeReboot(r)
	d.applyRecheck(r)
	r.Joining = d.joining(r)
	r.entry.Joining, r.NeverPassed = r.Joining, r.Joining && r.entry.firstBootstrap()
	r.Startup = d.startup(r)
	r.WasHeld = r.entry.Holds() || r.WasTainted && d.adoptable(rule, r.spent())
	d.evaluate(r)

	r.State, r.Due = d.state(r)
	switch r.State {
	case StateHeld, StateSettling:
		d.hold(r)
	case StateReleased:
		d.release(r)
	case StateBypassed:
		if r.Outcome == Pass && !rule.BootstrapOnly() {
			d.notePass(r)
		}
	}
	if !r.Held {
		r.entry.letGo()
		r.entry.Opened, r.lifts = r.entry.Opened || r.entry.Joining, true
	}
	d.settleTests(r)
	r.Overdue, r.Opened = r.entry.Overdue || r.State == StateWaived, r.entry.Opened
}

// evaluate finds the outcome, and for how long the node has had it.
func (d *decision) evaluate(r *ruling) {
	r.Findings = d.assess(r)
	r.Outcome = r.Rule.outcome(r.Findings)
	d.assessTests(r)
	r.Meets = r.Outcome == Pass
	r.rememberPass()
	d.watchFailures(r)
	r.Quarantine = r.entry.Quarantine
	if r.Quarantine.Active() {
		r.Outcome = Fail
	}
	d.findLimit(r)
	r.memory.streak = d.streak(r)
}

func (d *decision) joining(r *ruling) bool {
	newToRule := !r.entry.Passed && d.young() && !d.node.CreationTimestamp.Time.Before(r.Rule.Created)
	return !r.complete && (r.entry.Joining || newToRule)
}

// spent says that the rule may not add its taint. It still holds one that it finds.
func (r *ruling) spent() bool { return r.complete || r.entry.Waived }

func (d *decision) state(r *ruling) (State, time.Time) {
	if until := latest(r.Rule.Bypass.Until, d.bypass.Until); d.now.Before(until) {
		return StateBypassed, until
	}
	switch {
	case r.Outcome == Pass:
		if due, running := d.timer(r, r.Rule.Spec.ReleaseAfter); running && r.WasHeld && !r.spent() {
			return StateSettling, due
		}
		return StateReleased, time.Time{}
	case r.WasHeld:
		return d.stateOfHold(r), time.Time{}
	case r.complete:
		return StateComplete, time.Time{}
	case r.entry.Waived:
		return StateWaived, time.Time{}
	case r.Joining:
		return StateHeld, time.Time{}
	}
	return d.stateInService(r)
}

// stateInService applies the safeguards for a node that may be running pods.
func (d *decision) stateInService(r *ruling) (State, time.Time) {
	if r.Outcome == Unknown {
		return StateSpared, time.Time{}
	}
	if due, running := d.timer(r, r.holdAfter()); running && !r.Quarantine.Active() {
		return StateGrace, due
	}
	if r.Limit != NoLimit && !r.Rule.Spec.DryRun && d.facts.Places[r.Rule.UID] != PlaceGranted {
		return StateWaiting, time.Time{}
	}
	return StateHeld, time.Time{}
}

func (d *decision) hold(r *ruling) {
	r.Held, r.entry.Taint = true, r.Rule.Taint
	if r.entry.HeldSince.IsZero() {
		r.entry.HeldSince = stamp(d.now)
	}
	r.HeldSince = r.entry.HeldSince
	r.noteExemption()
	d.applyDeadline(r)
}

func (d *decision) release(r *ruling) {
	r.Held, r.State, r.Due = false, StateReleased, time.Time{}
	if r.Rule.BootstrapOnly() {
		r.State, r.Completes, r.complete = StateComplete, !r.complete, true
		r.entry.Passed = false
		switch {
		case !r.entry.RebootedAt.IsZero():
			r.BootstrapStart = r.entry.RebootedAt
		case r.Joining:
			r.BootstrapStart = d.node.CreationTimestamp.Time
		default:
			r.BootstrapStart = r.entry.HeldSince
		}
	}
	d.notePass(r)
}

// notePass puts the node in service.
func (d *decision) notePass(r *ruling) {
	// After a bootstrap the marker says so, and an old node cannot be taken for joining.
	if r.Joining && !r.complete && d.young() {
		r.entry.Passed = true
	}
	r.Startup.Ends = r.Joining
	r.FirstPass, r.NeverPassed = r.NeverPassed && r.Outcome == Pass, false
	r.entry.Joining, r.entry.Waived, r.entry.Opened = false, false, false
	r.entry.forgetReboot()
}

func (d *decision) young() bool {
	return d.now.Before(d.node.CreationTimestamp.Add(joiningWindow))
}

func (d *decision) timer(r *ruling, length *metav1.Duration) (due time.Time, running bool) {
	if length == nil || r.Rule.Spec.DryRun {
		return time.Time{}, false
	}
	due = r.memory.streak.since.Add(length.Duration)
	return due, d.now.Before(due)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
