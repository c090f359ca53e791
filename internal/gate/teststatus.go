package gate

import (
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
