package gate

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

const (
	// relapseTime is for how long a node that has passed goes on from its next step if it fails again.
	relapseTime = 24 * time.Hour
	// mostUnaskedReboots give a node its time to pass again. One that reboots in a loop must get its repair.
	mostUnaskedReboots = 3
)

// RepairState is how far a held node is with its repair.
type RepairState string

// The states. A node that has not definitely failed, and has had no step, has none.
const (
	// RepairWaiting is a node that has not failed for long enough.
	RepairWaiting RepairState = "Waiting"
	// RepairWanted is a node whose next step is due. Package task weighs its work, vetoes, the pause and the budget.
	RepairWanted RepairState = "Wanted"
	// RepairRequested is a node whose request stands, within the timeout.
	RepairRequested RepairState = "Requested"
	// RepairRecovering is a node that has rebooted, and has its time to pass or runs its tests.
	RepairRecovering RepairState = "Recovering"
	// RepairExhausted is a node that has no step left. A request to replace it still stands.
	RepairExhausted RepairState = "Exhausted"
)

// RepairStatus is where a node stands with a rule's repair, as the plan leaves it.
type RepairStatus struct {
	State RepairState
	// Step, from 1, is the one that is next or requested. Action is empty if there is none.
	Step   int32
	Action v1alpha1.TaskAction
	// Definite says that the node surely fails, and BesideTests that it does so whatever its tests say.
	Definite, BesideTests bool
	// Requested says that the step's request stands.
	Requested bool
	// NotBefore is the earliest time for the step. Due is when the state ends by time alone.
	NotBefore, Due time.Time
	// TakesPlace says that the node counts against repair.maxConcurrent.
	TakesPlace bool
}

// noteRebootInRepair says whether the node is to be judged afresh: the rule had asked for the reboot, or would go on
// to a step for a test that failed before it. The label tells of a request that the controller was not up to record.
func (d *decision) noteRebootInRepair(r *ruling, at time.Time) (afresh bool) {
	spec, stored, repair := r.Rule.Spec.Repair, d.record.Rules[r.Rule.Key], &r.entry.Repair
	if spec == nil {
		return false
	}
	labelled := stored.Repair.Failing && d.node.Labels[v1alpha1.RebootRequestedLabel] == stored.BootID
	asked := !stored.Repair.RequestedAt.IsZero() || labelled
	switch {
	case asked && spec.ActionAfter(repair.Steps) == v1alpha1.TaskActionReboot:
		repair.EndStep()
		repair.RebootedAt = at
		return true
	case !stored.Holds():
		repair.RebootedAt = at
	case repair.Reboots < mostUnaskedReboots:
		repair.RebootedAt = at
		repair.Reboots++
		return stored.HasFailedTest()
	}
	return false
}

// followRepair comes once it is known whether the rule holds the node.
func (d *decision) followRepair(r *ruling) {
	repair, failure := &r.entry.Repair, r.memory.failure
	r.memory.failure = streak{}
	if r.Rule.Spec.Repair == nil {
		*repair = record.Repair{}
		return
	}
	definite := r.failsDefinitely(true)
	if definite {
		r.memory.failure = d.continued(failure, streak{outcome: Fail, generation: r.Rule.Generation})
	}
	// A node whose work has stayed may wait for its test for days.
	if r.State == StateReleased || r.testMeetsWork() && !r.Phase.Joining() {
		d.endRepair(r)
	}
	if !r.Held {
		return
	}
	if !repair.PassedAt.IsZero() && r.HeldSince.Sub(repair.PassedAt) >= relapseTime {
		*repair = record.Repair{RebootedAt: repair.RebootedAt}
	}
	d.followRequest(r, definite)
	repair.Failing = definite
	r.Repair = d.repairStatus(r)
	r.exhausted = r.Repair.State == RepairExhausted && !repair.Exhausted
	repair.Exhausted = r.Repair.State == RepairExhausted
	d.wakeAt(r.Repair.Due)
}

func (d *decision) endRepair(r *ruling) {
	repair := &r.entry.Repair
	repair.Reboots = 0
	if repair.UnderWay() {
		repair.PassedAt = record.Stamp(d.now)
	}
	// After any other reboot, a node may pass on what it reported before.
	if r.Phase == record.PhaseRejoining {
		repair.RebootedAt = time.Time{}
	}
}

// failsDefinitely leaves out what may be no fault of the node's. An agent that says nothing counts against a node
// only while that is joining or in repair: it would otherwise never get further.
func (r *ruling) failsDefinitely(testsCount bool) bool {
	silenceCounts := r.Phase.Joining() || r.entry.Repair.UnderWay()
	return r.Quarantine.Active() || r.failsWithout(func(f Finding) bool {
		silent := f.Excuse == ExcuseConditionUnknown || f.Excuse == ExcuseOldHeartbeat || f.Excuse == ExcuseHeartbeatLost
		tooSoon := f.Excuse == ExcuseTestDue || f.Excuse == ExcuseRebooted
		return tooSoon || f.Problem != nil || silent && !silenceCounts || f.Test != nil && !testsCount
	})
}

// followRequest notes the request that is on the node, whichever rule made it, if this rule has a ground for
// it too: a node has one at a time.
func (d *decision) followRequest(r *ruling, definite bool) {
	spec, repair := r.Rule.Spec.Repair, &r.entry.Repair
	lacksMoreThanATest := r.Quarantine.Active() ||
		r.outcomeWith(Pass, func(f Finding) bool { return f.Excuse == ExcuseTestDue }) != Pass
	stands := func() bool { return lacksMoreThanATest && marks.Requested(d.node, spec.ActionAfter(repair.Steps)) }
	mayTimeOut := !repair.RequestedAt.IsZero() && spec.ActionAfter(repair.Steps) != v1alpha1.TaskActionReplace
	if mayTimeOut && stands() && !d.now.Before(d.timeoutFrom(r, repair.RequestedAt)) {
		repair.EndStep()
	}
	switch {
	case !stands() || r.Rule.Spec.DryRun:
		repair.RequestedAt = time.Time{}
	case repair.RequestedAt.IsZero() && definite:
		repair.RequestedAt = record.Stamp(d.now)
	}
}

// timeoutFrom starts again after an outage.
func (d *decision) timeoutFrom(r *ruling, start time.Time) time.Time {
	return latest(start, d.facts.WatchingSince).Add(r.Rule.Spec.Repair.TimeoutOrDefault())
}

func (d *decision) repairStatus(r *ruling) RepairStatus {
	repair := r.entry.Repair
	s := RepairStatus{
		Step: int32(repair.Steps) + 1, Action: r.Rule.Spec.Repair.ActionAfter(repair.Steps),
		Definite: repair.Failing, BesideTests: r.failsDefinitely(false),
		Requested: !repair.RequestedAt.IsZero(), NotBefore: d.nextStepAt(r),
	}
	passBy, recovering := d.recovering(r)
	switch timeout := d.timeoutFrom(r, repair.RequestedAt); {
	case s.Requested && d.now.Before(timeout) && !repair.Exhausted:
		s.State, s.Due = RepairRequested, timeout
	case s.Requested, s.Action == "" && repair.Exhausted && s.Definite:
		s.State = RepairExhausted
	case recovering:
		s.State, s.Due = RepairRecovering, passBy
	case !s.Definite:
	case d.now.Before(s.NotBefore) && !r.Rule.Spec.DryRun:
		s.State, s.Due = RepairWaiting, s.NotBefore
	case s.Action == "":
		s.State = RepairExhausted
	default:
		s.State = RepairWanted
	}
	s.TakesPlace = s.State == RepairRequested || s.State == RepairRecovering
	return s
}

// recovering says that the node has had its reboot, and that no verdict is in yet. The time is zero once it is over.
func (d *decision) recovering(r *ruling) (passBy time.Time, recovering bool) {
	repair := r.entry.Repair
	if !repair.UnderWay() || repair.RebootedAt.IsZero() || r.testFailed() {
		return time.Time{}, false
	}
	if passBy = d.timeoutFrom(r, repair.RebootedAt); d.now.Before(passBy) {
		return passBy, true
	}
	return time.Time{}, slices.ContainsFunc(r.Tests, func(t TestStatus) bool { return t.State.UnderWay() })
}

// nextStepAt is for a node that definitely fails.
func (d *decision) nextStepAt(r *ruling) time.Time {
	spec, repair := r.Rule.Spec.Repair, r.entry.Repair
	since, after := latest(r.memory.failure.since, r.HeldSince), spec.AfterOrDefault()
	if d.facts.WatchingSince.IsZero() { // The caller has no memory, and gets the earliest time that it can be.
		since = r.HeldSince
	}
	var at time.Time
	switch {
	case r.testFailed() && repair.UnderWay():
	case r.testFailed():
		at = since.Add(after)
	case repair.UnderWay():
		at = since.Add(min(after, spec.TimeoutOrDefault()))
	default:
		at = latest(since.Add(after), repair.RebootedAt.Add(spec.TimeoutOrDefault()))
	}
	return latest(at, d.facts.WatchingSince.Add(after))
}
