package record

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// FailureLimit bounds what the record keeps of a test's failure.
const FailureLimit = 600

// TestEntry is what a rule remembers about one of its tests on one node. With no entry, no run is due.
type TestEntry struct {
	// Result is empty while the test is due. DueAt and Cause say since when, and why.
	Result TestResult `json:"result,omitempty"`
	DueAt  time.Time  `json:"dueAt,omitzero"`
	Cause  TestCause  `json:"why,omitempty"`
	// Template is the PodTemplate, as namespace/name. It is kept until the test passes.
	Template string `json:"template,omitempty"`

	// The rest is what the Observer has found. Attempt is the one that is due, or that gave the result.
	Attempt int32 `json:"attempt"`
	// PodSpec is the digest under which the last attempt ran, and EndedAt is when it ended.
	PodSpec string    `json:"podSpec,omitempty"`
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Failure says how that attempt failed, if it did.
	Failure string `json:"failure,omitempty"`
	// ConfirmedBy is a node of the same machine type that has passed since. That makes the failure this node's own.
	ConfirmedBy string `json:"confirmedBy,omitempty"`
	// Doubtful says that the node only fell behind peers which may be other hardware. It is never repaired for that.
	Doubtful bool `json:"doubtful,omitempty"`
	// Runs has, for a test in pairs, the first run that failed and the latest ones.
	Runs []FailedRun `json:"runs,omitempty"`
}

// mostRuns bounds the failed runs that an entry keeps.
const mostRuns = 8

// FailedRun is a run of a pair that failed.
type FailedRun struct {
	Partner    string    `json:"partner"`
	PartnerUID types.UID `json:"uid"`
	EndedAt    time.Time `json:"endedAt"`
	// AfterPass says that the run counts against the node: its partner had just passed with another.
	AfterPass bool `json:"afterPass,omitempty"`
}

// TestResult is how a test ended.
type TestResult string

// The results.
const (
	TestResultPassed TestResult = "passed"
	TestResultFailed TestResult = "failed"
	// TestResultSkipped is a test that was due when the deadline released the node, or that found no partner.
	TestResultSkipped TestResult = "skipped"
)

// TestCause is why a test became due.
type TestCause string

// The causes.
const (
	CauseJoining      TestCause = "joining"
	CauseReboot       TestCause = "reboot"
	CauseRecheck      TestCause = "recheck"
	CauseUntested     TestCause = "untested"
	CauseFailedBefore TestCause = "failedBefore"
	CauseTakenOver    TestCause = "takenOver"
	CauseRetest       TestCause = "retest"
	CauseLabel        TestCause = "label"
	CauseRecovery     TestCause = "recovery"
)

// Words completes "the test is due, because ...".
func (c TestCause) Words() string {
	if words, known := causeWords[c]; known {
		return words
	}
	return "the node's record says so"
}

var causeWords = map[TestCause]string{
	CauseJoining:      "the node is joining",
	CauseReboot:       "the node has rebooted",
	CauseRecheck:      "a recheck was asked for",
	CauseUntested:     "the node is newer than the test, and has not run it",
	CauseFailedBefore: "the node's last run of this PodTemplate failed",
	CauseTakenOver:    "the rule took over the node's taint, or a test that was due",
	CauseRetest:       "the node has no pass within retest.every",
	CauseLabel:        "a label of retest.onLabelChange has a new value",
	CauseRecovery:     "another requirement has held the node",
}

// Due says that the test's result is still to come.
func (e TestEntry) Due() bool { return !e.Passes() && e.Result != TestResultFailed }

// Passes says that the test does not keep the node from passing.
func (e TestEntry) Passes() bool {
	return e.Result == TestResultPassed || e.Result == TestResultSkipped
}

// Again returns the entry of a run that becomes due now. No task of the old one has a say in it.
func (e TestEntry) Again(cause TestCause, now time.Time) TestEntry {
	dueAt := Stamp(slices.MaxFunc([]time.Time{now, e.DueAt.Add(time.Millisecond)}, time.Time.Compare))
	return TestEntry{DueAt: dueAt, Cause: cause, Template: e.Template, Attempt: 1}
}

// Skipped returns the entry of a node that is untested, and on which no run is due.
func (e TestEntry) Skipped() TestEntry {
	return TestEntry{Result: TestResultSkipped, DueAt: e.DueAt, Attempt: 1}
}

// Sanitized makes an entry safe to compare and to show.
func (e TestEntry) Sanitized() TestEntry {
	e.DueAt = Storable(e.DueAt)
	e.EndedAt = Storable(e.EndedAt)
	e.Attempt = max(e.Attempt, 1)
	e.Failure = text.Plain(e.Failure, FailureLimit)
	e.ConfirmedBy = text.Plain(e.ConfirmedBy, 253)
	runs := e.Runs
	e.Runs = nil
	for i, run := range runs {
		if i == 0 || i > len(runs)-mostRuns {
			e.Runs = append(e.Runs, FailedRun{text.Plain(run.Partner, 253), run.PartnerUID, Storable(run.EndedAt), run.AfterPass})
		}
	}
	return e
}

// SetTest changes a map that the decision has made, never the stored one.
func (e *Entry) SetTest(check string, test TestEntry) {
	if e.Tests == nil {
		e.Tests = map[string]TestEntry{}
	}
	e.Tests[check] = test
}

// AwaitsTest says that a test is due or has failed.
func (e *Entry) AwaitsTest() bool {
	for _, test := range e.Tests {
		if !test.Passes() {
			return true
		}
	}
	return false
}

// HasFailedTest says that a test has no attempt left.
func (e *Entry) HasFailedTest() bool {
	for _, test := range e.Tests {
		if test.Result == TestResultFailed {
			return true
		}
	}
	return false
}
