package gate

import (
	"cmp"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// A test goes through three steps of a decision. assessTests says which runs are due, and takes in what their
// pods have done. settleTests follows the rule's choice to hold the node or not. planTests, which sees all
// rules, picks the run that may start.

// test is the working state of one test check.
type test struct {
	check string
	spec  *v1alpha1.TestCheck
	// finding is its index among the rule's findings.
	finding int
	entry   TestEntry
	state   TestState
	facts   TestFacts
	// pod is that of the entry's attempt, or nil.
	pod *TestPod
	// cause says why the test is unknown, and problem is set too if a person may have to act.
	cause   string
	problem *Problem
}

// HasTests says that one of the rule's checks is a test.
func (r *Rule) HasTests() bool {
	return slices.ContainsFunc(r.Spec.Checks, func(check v1alpha1.Check) bool { return check.Test != nil })
}

// assessTests adds the tests to an outcome that has all else in the rule.
func (d *decision) assessTests(r *ruling) {
	r.withoutTests = r.Outcome
	if r.entry.Quarantine.Active() {
		r.withoutTests = Fail
	}
	stored := d.record[r.Rule.UID].Tests
	if len(stored) == 0 && !r.Rule.HasTests() {
		return
	}
	r.entry.Tests = nil
	for check, entry := range stored {
		// A pass stays even if its check goes, so that putting the check back tests no node again.
		if entry.Result == TestResultPassed && !r.rechecked && !r.rebooted {
			r.entry.setTest(check, entry)
		}
	}
	for i, check := range r.Rule.Spec.Checks {
		if check.Test == nil {
			continue
		}
		t := test{check: check.Name, spec: check.Test, finding: len(r.Rule.Spec.Conditions) + i, state: TestNotDue}
		if entry, exists := d.testEntry(r, check.Name); exists {
			t.entry = entry
			d.followTest(r, &t, check)
			r.entry.setTest(check.Name, t.entry)
		}
		r.tests = append(r.tests, t)
	}
	for _, t := range r.tests {
		r.Findings[t.finding].Observation = Observation{Outcome: t.outcome(), Reason: t.reason("")}
		if t.state.Due() {
			r.Findings[t.finding].Excuse = ExcuseTestDue
		}
	}
	r.Outcome = r.Rule.outcome(r.Findings)
}

// testEntry returns the stored entry of a test, or a new one if a run becomes due now.
func (d *decision) testEntry(r *ruling, check string) (TestEntry, bool) {
	stored, exists := d.record[r.Rule.UID].Tests[check]
	underWay := exists && stored.due()
	switch {
	case r.rechecked, r.rebooted && !underWay:
	case r.complete:
		return stored, exists && !underWay
	case exists || !d.needsRun(r):
		return stored, exists
	}
	return d.dueTest(stored), true
}

// needsRun says that a test with nothing on record must run on the node.
func (d *decision) needsRun(r *ruling) bool {
	ownHold := r.entry.Holds() || r.memory.holdNeedsNoRun
	adopted := r.WasHeld && !ownHold
	if r.entry.Waived {
		return adopted && !r.entry.Passed
	}
	return r.Joining || !r.entry.Passed && (adopted || d.predecessorAwaitsTest(r.Rule))
}

// predecessorAwaitsTest says that an older rule with the same taint has a test here that is due or has failed.
// A successor cannot wait for that rule to go: by then it has completed its bootstrap, or has a hold of its own.
func (d *decision) predecessorAwaitsTest(rule *Rule) bool {
	for uid, entry := range d.record {
		owner := d.rules[uid]
		// If it went both ways, two rules would hand back to each other the runs that their deadlines drop.
		older := owner == nil || cmp.Or(owner.Created.Compare(rule.Created), ByName(owner, rule)) < 0
		if !older || !entry.awaitsTest() {
			continue
		}
		// A bypass or a limit may keep the owner from holding the node.
		wouldHold := owner != nil && owner.Taint == rule.Taint && owner.Selects(d.node) &&
			!owner.Spec.DryRun && !entry.Waived && !owner.CompleteOn(d.node)
		if entry.Taint == rule.Taint || wouldHold {
			return true
		}
	}
	return false
}

// dueTest returns the entry of a run that becomes due now, in place of an earlier entry or none.
func (d *decision) dueTest(earlier TestEntry) TestEntry {
	entry := TestEntry{DueAt: earlier.DueAt, Attempt: 1, BootID: d.node.Status.NodeInfo.BootID}
	entry.startOver(d.now)
	return entry
}

// recheckUnselected makes the tests due for when the rule selects the node again. A node that the rule has
// never met is left alone, or a recheck of all rules would put every rule into its record.
func (d *decision) recheckUnselected(r *ruling) {
	stored, met := d.record[r.Rule.UID]
	if !r.rechecked || !met && len(r.unmark) == 0 {
		return
	}
	r.entry.Tests = nil
	for _, check := range r.Rule.Spec.Checks {
		if check.Test != nil {
			r.entry.setTest(check.Name, d.dueTest(stored.Tests[check.Name]))
		}
	}
}

func (t *test) outcome() Outcome {
	switch {
	case t.state == TestNotDue, t.state == TestPassed:
		return Pass
	case t.cause != "":
		return Unknown
	}
	return Fail
}

// overdueByTest says that no time would help a node that is to be replaced: a test has failed for good.
func (r *ruling) overdueByTest() bool {
	return r.Rule.Replaces() && r.testFailed()
}

func (r *ruling) testFailed() bool {
	return slices.ContainsFunc(r.tests, func(t test) bool { return t.state == TestFailed })
}

// settleTests ends the runs on a node that the rule does not hold.
func (d *decision) settleTests(r *ruling) {
	if r.Held {
		return
	}
	for i := range r.tests {
		t := &r.tests[i]
		if !t.state.Due() {
			continue
		}
		if r.spent() || r.expired { // The deadline has released the node.
			t.state = TestNotDue
			r.entry.dropTest(t.check)
			continue
		}
		if !t.entry.StartedAt.IsZero() {
			t.entry.startOver(d.now)
		}
		t.entry.Cause, t.state, t.pod = "", TestWaiting, nil
		r.entry.setTest(t.check, t.entry)
	}
}
