package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// The gate says that a test is due, and later stores its result. What lies between is package task's.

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
}

// TestResult is how a test ended.
type TestResult string

// The results.
const (
	TestResultPassed TestResult = "passed"
	TestResultFailed TestResult = "failed"
	// TestResultSkipped is a test that was due when the deadline released the node.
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
}

// Due says that the test's result is still to come.
func (e TestEntry) Due() bool { return !e.passes() && e.Result != TestResultFailed }

func (e TestEntry) passes() bool {
	return e.Result == TestResultPassed || e.Result == TestResultSkipped
}

// Again returns the entry of a run that becomes due now. No task of the old one has a say in it.
func (e TestEntry) Again(cause TestCause, now time.Time) TestEntry {
	dueAt := stamp(latest(now, e.DueAt.Add(time.Millisecond)))
	return TestEntry{DueAt: dueAt, Cause: cause, Template: e.Template, Attempt: 1}
}

// sanitized makes an entry safe to compare and to show.
func (e TestEntry) sanitized() TestEntry {
	e.DueAt = storable(e.DueAt)
	e.EndedAt = storable(e.EndedAt)
	e.Attempt = max(e.Attempt, 1)
	e.Failure = text.Plain(e.Failure, FailureLimit)
	e.ConfirmedBy = text.Plain(e.ConfirmedBy, 253)
	return e
}

// setTest changes a map that the decision has made, never the stored one.
func (e *Entry) setTest(check string, test TestEntry) {
	if e.Tests == nil {
		e.Tests = map[string]TestEntry{}
	}
	e.Tests[check] = test
}

// awaitsTest says that a test is due or has failed.
func (e *Entry) awaitsTest() bool {
	for _, test := range e.Tests {
		if !test.passes() {
			return true
		}
	}
	return false
}

// TestState is how far a test is on a node.
type TestState string

// The states of a test.
const (
	// TestNotDue is a test that has not run on the node, and need not.
	TestNotDue TestState = "NotDue"
	// TestWaiting is a run that is due, and may not start yet.
	TestWaiting TestState = "Waiting"
	// TestQueued is a run that gets its task as soon as maxConcurrent has room.
	TestQueued   TestState = "Queued"
	TestStarting TestState = "Starting"
	TestRunning  TestState = "Running"
	TestPassed   TestState = "Passed"
	// TestFailed is a test that has no attempt left.
	TestFailed TestState = "Failed"
)

// Due says that the test's result is still to come.
func (s TestState) Due() bool { return s == TestWaiting || s == TestQueued || s.UnderWay() }

// UnderWay says that the test has a task that has not ended.
func (s TestState) UnderWay() bool { return s == TestStarting || s == TestRunning }

// TestReport is an Observer's answer about a test that has an entry.
type TestReport struct {
	// Entry is the one that was asked about, with all that its tasks have found since.
	Entry TestEntry
	// State is never TestQueued: only the decision knows all that is in a run's way.
	State TestState
	// Ended tells of an attempt whose end is new in the entry.
	Ended string
	// Obstacle completes "the test starts once ...", for all but the node's work.
	Obstacle string
	// Work names the pods that keep the node from being idle.
	Work string
	// Template is nil if it cannot be had. It must not be changed. PodSpec is the digest of its spec.
	Template *corev1.PodTemplateSpec
	PodSpec  string
	// Task is the latest of the run. Pod is set while that task may have one.
	Task string
	Pod  types.NamespacedName
}

// TestStatus is where one test stands on one node, as the plan leaves it.
type TestStatus struct {
	Check string
	Spec  *v1alpha1.TestCheck
	TestReport
	// Tolerations are what the pod of a queued run needs beside its template's.
	Tolerations []corev1.Toleration
	// Stop says why a run that is under way must end. Interrupts says that the test may have caused that.
	Stop       string
	Interrupts bool
}

// Attempts returns how many the test has in all.
func (t *TestStatus) Attempts() int64 { return max(t.Spec.Attempts(), int64(t.Entry.Attempt)) }
