package gate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// ruling is one rule's part of a decision, before the parts are merged.
type ruling struct {
	Verdict
	entry  record.Entry
	memory ruleMemory
	// phase is the one in which the plan leaves the node.
	phase record.Phase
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
	// failsFreely says that the node, which is in service, fails for a cause that has no limit.
	failsFreely bool
	// exhausted says that the repair runs out of steps in this decision.
	exhausted bool
	// newLabels has those of retest.onLabelChange that have taken a new value.
	newLabels []string
	// withoutTests is the outcome of all but the tests.
	withoutTests Outcome
}

// enforce decides whether a rule holds a node that it selects. For a dry-run rule it
// skips all that takes time or room, to show where enforcing would end up.
func (d *decision) enforce(r *ruling) {
	rule := r.Rule
	if r.entry.Taint != rule.Taint || !r.WasTainted {
		r.entry.LetGo()
	}
	r.phase = d.findPhase(rule, r.entry.Phase)
	d.recallFailures(r)
	d.inheritQuarantine(r)
	d.noticeReboot(r)
	d.applyRecheck(r)
	if r.phase == record.PhaseComplete && r.rechecked {
		r.phase = record.PhaseInService
	}
	r.Phase = r.phase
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
			r.notePass()
		}
	}
	if !r.Held {
		r.letGo()
	}
	d.followRepair(r)
	d.storePhase(r)
	r.Overdue = r.entry.Overdue || r.State == StateWaived
}

func (r *ruling) letGo() {
	r.entry.LetGo()
	r.phase = r.phase.Opened()
	r.lifts = true
	if r.spent() || r.State == StateWaived {
		r.skipTests()
	}
}

// evaluate finds the outcome, and for how long the node has had it.
func (d *decision) evaluate(r *ruling) {
	r.Findings = d.assess(r)
	r.Outcome = r.Rule.outcome(r.Findings)
	d.assessTests(r)
	found := r.Outcome
	r.distrustStale()
	evicting := r.Rule.Evicts() && r.WasHeld
	if r.phase == record.PhaseRejoining && r.testMeetsWork() && !evicting {
		r.stayInService()
	}
	r.Meets = r.Outcome == Pass
	r.rememberPass()
	d.watchFailures(r)
	r.Quarantine = r.entry.Quarantine
	if r.Quarantine.Active() {
		r.Outcome = Fail
	}
	d.findLimit(r)
	if r.Outcome == found || r.Quarantine.Active() {
		r.memory.streak = d.streak(r)
	}
}

// distrustStale makes stale answers unknown, unless the node stays as it is with them.
func (r *ruling) distrustStale() {
	settled := !r.Phase.Joining() && (!r.Rule.BootstrapOnly() || r.Phase == record.PhaseComplete)
	tainted := r.WasHeld || r.Rule.Spec.DryRun
	changesNothing := r.Outcome == Pass && (r.Rule.Spec.DryRun || settled && !r.WasHeld) || r.Outcome == Fail && tainted
	if changesNothing || !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Stale }) {
		return
	}
	for i := range r.Findings {
		if r.Findings[i].Stale {
			r.Findings[i].Observation = Observation{Outcome: Unknown, Reason: "unknown, until it is evaluated again"}
		}
	}
	r.Outcome = r.Rule.outcome(r.Findings)
	if r.withoutTests == Pass {
		r.withoutTests = Unknown
	}
}

// stayInService is for a rebooted node whose work has stayed. It waits for its test as any node in service does,
// or a reboot of the whole pool would keep every node tainted until its work ended.
func (r *ruling) stayInService() {
	r.Startup.Ends = true
	r.Phase = record.PhaseInService
	r.phase = record.PhaseInService
	r.entry.ForgetReboot()
	if r.entry.Holds() {
		r.entry.Footing = record.FootingExempt
	}
}

// spent says that the rule may not add its taint. It still holds one that it finds.
func (r *ruling) spent() bool { return r.phase == record.PhaseComplete || r.entry.Waived }

func (d *decision) state(r *ruling) (State, time.Time) {
	if until := latest(r.Rule.Bypass.Until, d.bypass.Until); d.now.Before(until) {
		return StateBypassed, until
	}
	switch {
	case r.Outcome == Pass:
		return d.stateOfPass(r)
	case r.WasHeld:
		return d.stateOfHold(r), time.Time{}
	case r.phase == record.PhaseComplete:
		return StateComplete, time.Time{}
	case r.entry.Waived:
		return StateWaived, time.Time{}
	case r.testWouldEvict() && (r.withoutTests == Pass || r.withoutTests == Unknown && !r.Phase.Joining()):
		return StateBusy, time.Time{}
	case r.Phase.Joining():
		return StateHeld, time.Time{}
	}
	return d.stateInService(r)
}

func (d *decision) stateOfPass(r *ruling) (State, time.Time) {
	due, running := d.timer(r, r.Rule.Spec.ReleaseAfter)
	if until := r.StaysAsPartnerUntil(); until.After(due) {
		due, running = until, true
	}
	if running && r.WasHeld && !r.spent() {
		return StateSettling, due
	}
	return StateReleased, time.Time{}
}

// stateInService applies the safeguards for a node that may be running pods.
func (d *decision) stateInService(r *ruling) (State, time.Time) {
	if r.Outcome == Unknown {
		return StateSpared, time.Time{}
	}
	if due, running := d.timer(r, r.holdAfter()); running && !r.Quarantine.Active() {
		return StateGrace, due
	}
	needsPlace := r.Limit != NoLimit && !r.Rule.Spec.DryRun && !r.Rule.holdsAll()
	if needsPlace && d.facts.Places[r.Rule.UID] != PlaceGranted {
		return StateWaiting, time.Time{}
	}
	return StateHeld, time.Time{}
}

func (d *decision) hold(r *ruling) {
	r.Held, r.entry.Taint = true, r.Rule.Taint
	if r.entry.HeldSince.IsZero() {
		r.entry.HeldSince = record.Stamp(d.now)
	}
	r.HeldSince = r.entry.HeldSince
	r.noteFooting()
	d.testOnRecovery(r)
	d.applyDeadline(r)
}

func (d *decision) release(r *ruling) {
	r.Held, r.State, r.Due = false, StateReleased, time.Time{}
	if r.Rule.BootstrapOnly() {
		r.State = StateComplete
		r.Completes = r.phase != record.PhaseComplete
		r.phase = record.PhaseComplete
		switch {
		case !r.entry.RebootedAt.IsZero():
			r.BootstrapStart = r.entry.RebootedAt
		case r.Phase.Joining():
			r.BootstrapStart = d.node.CreationTimestamp.Time
		default:
			r.BootstrapStart = r.entry.HeldSince
		}
	}
	r.notePass()
}

// notePass puts the node in service.
func (r *ruling) notePass() {
	if r.phase != record.PhaseComplete {
		r.phase = record.PhaseInService
	}
	r.Startup.Ends = r.Startup.Ends || r.Phase.Joining()
	r.entry.Waived = false
	r.entry.ForgetReboot()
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
