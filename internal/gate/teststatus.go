package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// The gate says that a test is due, and later stores its result. What lies between is package task's.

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
	Entry record.TestEntry
	// State is never TestQueued: only the decision knows all that is in a run's way.
	State TestState
	// Ended tells of an attempt whose end is new in the entry.
	// Skipped says that it ended for want of a partner.
	Ended   string
	Skipped bool
	// Obstacle completes "the test starts once ...", for all but the node's work.
	Obstacle string
	// Work names the pods that keep the node from being idle.
	Work string
	// Template is nil if it cannot be had. It must not be changed. The digests are those of v1alpha1.TestRun.
	Template                *corev1.PodTemplateSpec
	PodSpec, TemplateDigest string
	// Task is the latest of the run. Pod is set while that task may have one.
	Task string
	Pod  types.NamespacedName

	// Lacks says what a pair test that has failed on the node lacks for a verdict.
	Lacks string
	// StaysUntil is set for a new node that has passed, while another needs it as a partner.
	StaysUntil time.Time
	// Retest is set for a test with retest.every that does not keep the node from passing.
	Retest *Retest
}

// Retest is the next run of a test on a node in service, for which the node is not tainted.
type Retest struct {
	// Entry becomes the node's if the run fails.
	Entry record.TestEntry
	// State is TestNotDue until DueAt.
	State TestState
	DueAt time.Time
	// LastPass is zero if there is none. Overdue says that there is none within retest.every.
	LastPass time.Time
	Overdue  bool
}

// TestStatus is where one test stands on one node, as the plan leaves it.
type TestStatus struct {
	Check string
	Spec  *v1alpha1.TestCheck
	TestReport
	// Tolerations are what the pod of a queued run needs beside its template's.
	Tolerations []corev1.Toleration
	// Spare says that the test passes, and that nothing keeps the node from a retest or from serving as a partner.
	Spare bool
	// Stop says why a run that is under way must end. Interrupts says that the test may have caused that.
	Stop       string
	Interrupts bool
}

// Attempts returns how many the test has in all.
func (t *TestStatus) Attempts() int64 { return max(t.Spec.Attempts(), int64(t.Entry.Attempt)) }
