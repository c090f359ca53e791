package gate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// mostFailedTests bounds the PodTemplates that a record remembers as failed.
const mostFailedTests = 32

// Untested is the reason of a test that has not run on a node, and need not.
const Untested = "the node is untested, and no test is due"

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
	d.followLabels(r)
	stored := r.entry.Tests
	r.entry.Tests = nil
	for check, entry := range stored {
		// A pass stays even if its check goes, so that putting the check back tests no node again.
		if entry.Result == record.TestResultPassed && !r.rechecked && !r.rebooted {
			r.entry.SetTest(check, entry)
		}
	}
	for _, check := range r.Rule.Spec.Checks {
		if check.Test != nil {
			d.assessTest(r, check, stored)
		}
	}
	r.Outcome = r.Rule.outcome(r.Findings)
}

func (d *decision) assessTest(r *ruling, check v1alpha1.Check, stored map[string]record.TestEntry) {
	test, finding := TestStatus{Check: check.Name, Spec: check.Test}, r.findingOf(check.Name)
	entry, exists := stored[check.Name]
	if cause := d.whyDue(r, check, stored); cause != "" {
		entry = entry.Again(cause, d.now)
	} else if !exists || entry.Result == record.TestResultSkipped || entry.Due() && r.phase == record.PhaseComplete {
		entry = entry.Skipped()
	}
	if entry.Result == record.TestResultSkipped && !check.Test.RunsUntainted() {
		test.State = TestNotDue
		finding.Reason = Untested
	} else {
		finding.Observation = d.followTest(r, check, entry)
		test.TestReport = *finding.Test
		entry = test.Entry
	}
	if exists || test.State != TestNotDue {
		r.entry.SetTest(check.Name, entry)
	}
	finding.weighTest(&test, slices.Contains(d.record.FailedTests, check.Test.Template()))
	r.Tests = append(r.Tests, test)
}

// followTest has the Observer bring an entry up to date.
func (d *decision) followTest(r *ruling, check v1alpha1.Check, entry record.TestEntry) Observation {
	if !entry.Passes() {
		entry.Template = check.Test.Template()
	}
	subject := &Subject{
		Node: d.node, Now: d.now, Joining: r.Phase.Joining(), Test: entry, Held: r.WasHeld, Spent: r.spent(),
		Suspect: slices.Contains(d.record.FailedTests, check.Test.Template()),
	}
	seen := NotObserved
	if d.facts.Observer != nil {
		seen = d.facts.Observer.Observe(r.Rule, check, subject)
	}
	if seen.Test == nil {
		state := map[record.TestResult]TestState{
			record.TestResultPassed: TestPassed, record.TestResultFailed: TestFailed, record.TestResultSkipped: TestNotDue,
		}[entry.Result]
		seen.Test = &TestReport{Entry: entry, State: cmp.Or(state, TestWaiting), Obstacle: "its tasks can be read"}
	}
	seen.Test.Entry = seen.Test.Entry.Sanitized()
	if voided := seen.Test.Entry.Due() && !seen.Test.Entry.DueAt.Equal(entry.DueAt); voided {
		r.entry.RestartDeadline()
	}
	return seen
}

// weighTest says what a test's finding means for a limit and a quarantine.
func (f *Finding) weighTest(test *TestStatus, failedBefore bool) {
	if test.State.Due() {
		f.Excuse = ExcuseTestDue
	}
	f.suspect = failedBefore || test.Entry.Failure != ""
	if test.Entry.ConfirmedBy != "" {
		f.limit = NoLimit
	}
}

func (r *ruling) findingOf(check string) *Finding {
	checks := r.Findings[len(r.Rule.Spec.Conditions):]
	return &checks[slices.IndexFunc(checks, func(f Finding) bool { return f.Name == check })]
}

// whyDue says why a run becomes due in this decision, if one does.
func (d *decision) whyDue(r *ruling, check v1alpha1.Check, stored map[string]record.TestEntry) record.TestCause {
	entry, exists := stored[check.Name]
	switch {
	case r.rechecked:
		return record.CauseRecheck
	case r.rebooted && (!exists || !entry.Due()): // A run that is due keeps its attempts: it may be what reboots the node.
		return record.CauseReboot
	case r.hasNewLabel(check.Test):
		return record.CauseLabel
	case r.spent() || exists && entry.Result != record.TestResultPassed:
		return ""
	case slices.Contains(d.record.FailedTests, check.Test.Template()):
		return record.CauseFailedBefore
	case exists:
		return ""
	}
	return d.whyFirstDue(r, check, stored)
}

// whyFirstDue is for a test with nothing on record.
func (d *decision) whyFirstDue(r *ruling, check v1alpha1.Check, stored map[string]record.TestEntry) record.TestCause {
	added, dated := r.Rule.TestsAdded[check.Name]
	renamed := slices.ContainsFunc(slices.Collect(maps.Values(stored)), func(other record.TestEntry) bool {
		return !other.Passes() && other.Template == check.Test.Template()
	})
	adopted := r.WasHeld && !r.entry.Holds()
	hasPassed := r.entry.Phase == record.PhaseInService
	switch {
	case r.Phase.Joining():
		return record.CauseJoining
	case dated && !d.node.CreationTimestamp.Time.Before(added):
		return record.CauseUntested
	case renamed, !hasPassed && (adopted || d.predecessorAwaitsTest(r.Rule)):
		return record.CauseTakenOver
	}
	return ""
}

// predecessorAwaitsTest says that an older rule with the same taint has a test here that is due or has failed.
// A successor cannot wait for that rule to go: by then it has completed its bootstrap, or has a hold of its own.
func (d *decision) predecessorAwaitsTest(rule *Rule) bool {
	for key, entry := range d.record.Rules {
		owner := d.rules[key]
		older := owner == nil || cmp.Or(owner.Created.Compare(rule.Created), ByName(owner, rule)) < 0
		if older && entry.AwaitsTest() && d.wouldHold(key, rule.Taint) && !entry.Waived {
			return true
		}
	}
	return false
}

// recheckUnselected makes the tests due for when the rule selects the node again. A node that the rule has
// never met is left alone, or a recheck of all rules would put every rule into its record.
func (d *decision) recheckUnselected(r *ruling) {
	stored, met := d.record.Rules[r.Rule.Key]
	if !r.rechecked || !met && len(r.unmark) == 0 {
		return
	}
	r.entry.Tests = nil
	for _, check := range r.Rule.Spec.Checks {
		if check.Test != nil {
			due := stored.Tests[check.Name].Again(record.CauseRecheck, d.now)
			due.Template = check.Test.Template() // So that it stays due if the check is renamed.
			r.entry.SetTest(check.Name, due)
		}
	}
}

// skipTests drops the runs that are due on a node that the deadline has released.
func (r *ruling) skipTests() {
	for i := range r.Tests {
		if test := &r.Tests[i]; test.State.Due() {
			test.TestReport = TestReport{Entry: test.Entry.Skipped(), State: TestNotDue}
			r.entry.SetTest(test.Check, test.Entry)
		}
	}
}

// failedTests returns the record's list, with the attempts that end in this decision.
func (d *decision) failedTests(rulings []ruling) []string {
	failed := d.record.FailedTests
	for i := range rulings {
		r := &rulings[i]
		for _, test := range r.Tests {
			ended := r.Rule.Enforcing() && !r.Postponed && !test.Entry.EndedAt.IsZero() &&
				!test.Entry.EndedAt.Equal(d.record.Rules[r.Rule.Key].Tests[test.Check].EndedAt)
			if !ended {
				continue
			}
			failed = slices.DeleteFunc(slices.Clone(failed), func(name string) bool { return name == test.Spec.Template() })
			if test.Entry.Failure != "" {
				failed = append(failed, test.Spec.Template())
			}
		}
	}
	return failed[max(0, len(failed)-mostFailedTests):]
}

func (v *Verdict) testFailed() bool {
	return slices.ContainsFunc(v.Tests, func(t TestStatus) bool { return t.State == TestFailed })
}

// dueTestMeetsWork says that no test has failed, and that the node is not idle for one that is due.
func (r *ruling) dueTestMeetsWork() bool {
	return !r.testFailed() && slices.ContainsFunc(r.Tests, func(t TestStatus) bool { return t.State.Due() && t.Work != "" })
}

// testMeetsWork says that such a test is all that the node lacks.
func (r *ruling) testMeetsWork() bool { return r.withoutTests == Pass && r.dueTestMeetsWork() }

// testWouldEvict says that the taint would end the work for which a test waits. That test is then no ground for it,
// and the node is judged by all else.
func (r *ruling) testWouldEvict() bool { return r.Rule.Evicts() && !r.WasHeld && r.dueTestMeetsWork() }
