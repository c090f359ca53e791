package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// TestFacts is what an Observer knows for one test on one node.
type TestFacts struct {
	// Template is nil if it cannot be had. It must not be changed.
	Template *corev1.PodTemplateSpec
	// Pods are the node's test pods in the test's namespace. They say nothing unless PodsKnown is set.
	Pods      []*TestPod
	PodsKnown bool
	// Problem says why the template or the pods cannot be had.
	Problem *Problem
}

// TestPodPhase is what a test's pod says about its attempt.
type TestPodPhase int

// The phases of a test's pod.
const (
	// TestPodPending is a pod none of whose containers has run.
	TestPodPending TestPodPhase = iota
	TestPodRunning
	TestPodSucceeded
	TestPodFailed
	// TestPodLost is a pod whose containers went down with the node.
	TestPodLost
	// TestPodAborted is a pod that was evicted, or that the kubelet could not run.
	TestPodAborted
	// TestPodDeleted is a pod that is being deleted. How it ends proves nothing.
	TestPodDeleted
)

// TestPod is what a decision reads of a test's pod.
type TestPod struct {
	Name    string
	Phase   TestPodPhase
	Created time.Time
	// Started says that a container has run, and Took for how long an ended pod ran, by the node's clock.
	Started bool
	Took    time.Duration
	// Detail says how the pod failed or was aborted, or what keeps it from running.
	Detail string
	// Unscheduled says that the Detail is the scheduler's.
	Unscheduled bool
	// Output is the end of the termination message, as plain text.
	Output string
}

// TestState is how far a test is on a node.
type TestState string

// The states of a test.
const (
	// TestNotDue is a test that has not run on the node, and need not.
	TestNotDue TestState = "NotDue"
	// TestWaiting is a run that is due, and may not start yet.
	TestWaiting TestState = "Waiting"
	// TestQueued is a run whose pod is created as soon as maxConcurrent has room.
	TestQueued   TestState = "Queued"
	TestStarting TestState = "Starting"
	TestRunning  TestState = "Running"
	TestPassed   TestState = "Passed"
	// TestFailed is a test that has no attempt left.
	TestFailed TestState = "Failed"
)

// Due says that the test's result is still to come.
func (s TestState) Due() bool { return s != TestNotDue && s != TestPassed && s != TestFailed }

// TestStatus is where one test stands on one node.
type TestStatus struct {
	Check string
	State TestState
	// Attempt counts from 1, up to Attempts.
	Attempt, Attempts int64
	// Pod is set while the attempt's pod exists.
	Pod types.NamespacedName
	// Output is the end of what the last failed attempt wrote.
	Output string
}

// TestAction is what is to become of a run's pod.
type TestAction int

// The actions.
const (
	// TestKeep leaves the pod alone, if there is one.
	TestKeep TestAction = iota
	// TestStart creates the pod, when its turn comes.
	TestStart
	// TestStop deletes the pod.
	TestStop
	// TestHalt ends the pod's containers, and keeps the pod for its logs.
	TestHalt
)

// TestRun is what a plan wants of the pod of a run that is due or has failed.
type TestRun struct {
	Rule   *Rule
	Check  string
	Pod    string
	Action TestAction
	// Spec is nil if the rule is not being enforced on the node.
	Spec *v1alpha1.TestCheck
	// Problem says why the pod does not get to run, where a person may have to act.
	Problem *Problem

	// The rest is for TestStart. QueuedAt orders the queue, and Tolerations are added to the template's.
	QueuedAt    time.Time
	Template    *corev1.PodTemplateSpec
	Tolerations []corev1.Toleration
}

// TestChange is the end of a test's pod, which a plan puts on record.
type TestChange struct {
	// Reason is that of its event: TestPassed, TestFailed, TestInterrupted or TestRequeued.
	Reason      string
	Rule, Check string
	Message     string
	// Took is for how long the pod ran, or zero if it did not.
	Took time.Duration
}

// TestRefusal says why the API server would not create a run's pod.
type TestRefusal struct {
	Pod string
	Problem
}
