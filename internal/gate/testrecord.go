package gate

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// testMessageLimit bounds what the record keeps of a failure or a cause.
const testMessageLimit = 400

// TestResult is how a run ended. It is empty while the run is due.
type TestResult string

// The results of a run.
const (
	TestResultPassed TestResult = "passed"
	TestResultFailed TestResult = "failed"
)

// TestEntry is what a rule remembers about one of its tests on one node. With no entry, no run is due.
type TestEntry struct {
	// DueAt is when the run became due, or last started over. It is part of the pod's name.
	DueAt   time.Time  `json:"dueAt"`
	Attempt int32      `json:"attempt"`
	Result  TestResult `json:"result,omitempty"`
	// StartedAt is when this attempt's pod was first seen running.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Interruptions counts how often this attempt was stopped while it ran.
	Interruptions int32 `json:"interruptions,omitempty"`
	// BootID is the node's, to notice a reboot while the run is due.
	BootID string `json:"bootID,omitempty"`
	// RequeuedAt is when a pod that did not start sent the node to the back of the queue.
	RequeuedAt time.Time `json:"requeuedAt,omitzero"`
	// Cause says why the last pod had no result, until the next one runs.
	Cause string `json:"cause,omitempty"`
	// Failure says how the last failed attempt ended, and Output has the end of what it wrote.
	Failure string `json:"failure,omitempty"`
	Output  string `json:"output,omitempty"`
}

// sanitized makes a stored entry safe to compare and to show. Anyone who may write the node can write it.
func (e TestEntry) sanitized() TestEntry {
	e.DueAt, e.StartedAt, e.RequeuedAt = storable(e.DueAt), storable(e.StartedAt), storable(e.RequeuedAt)
	e.Cause, e.Failure = text.Plain(e.Cause, testMessageLimit), text.Plain(e.Failure, testMessageLimit)
	e.Output, e.Attempt = text.Plain(e.Output, testMessageLimit), max(e.Attempt, 1)
	return e
}

func (e TestEntry) due() bool { return e.Result != TestResultPassed && e.Result != TestResultFailed }

// startOver gives the run a new pod name, so that the old pod proves nothing.
func (e *TestEntry) startOver(now time.Time) {
	e.DueAt, e.StartedAt = latest(stamp(now), storable(e.DueAt.Add(time.Millisecond))), time.Time{}
}

// setTest and dropTest change a map that the decision has made, never the stored one.
func (e *Entry) setTest(check string, test TestEntry) {
	if e.Tests == nil {
		e.Tests = map[string]TestEntry{}
	}
	e.Tests[check] = test
}

func (e *Entry) dropTest(check string) {
	delete(e.Tests, check)
	if len(e.Tests) == 0 {
		e.Tests = nil
	}
}

// awaitsTest says that a test is due or has failed.
func (e *Entry) awaitsTest() bool {
	for _, test := range e.Tests {
		if test.Result != TestResultPassed {
			return true
		}
	}
	return false
}

func sanitizedTests(stored map[string]TestEntry) map[string]TestEntry {
	var entry Entry
	for check, test := range stored {
		entry.setTest(check, test.sanitized())
	}
	return entry.Tests
}

var notInPodName = regexp.MustCompile(`[^a-z0-9]+`)

// podName is the same for every replica and after every restart, so that the API server refuses a second pod.
func (e TestEntry) podName(node, rule types.UID, check string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%d/%d", node, rule, check, e.DueAt.UnixMilli(), e.Attempt))
	prefix := notInPodName.ReplaceAllString(strings.ToLower(check), "-")
	return fmt.Sprintf("%s-%x", prefix[:min(len(prefix), 40)], sum[:8])
}

// TestPodUse says what a node's stored record has to do with a pod.
type TestPodUse struct {
	// Named is false for a pod that can go. Due is false for one that is only kept from a failure.
	Named, Due bool
}

// TestPodOnRecord looks a pod up in the node's record.
func TestPodOnRecord(node *corev1.Node, pod string) TestPodUse {
	record, _ := ReadRecord(node) // A record that is lost names no pod.
	for uid, entry := range record {
		for check, test := range entry.Tests {
			if test.Result != TestResultPassed && test.podName(node.UID, uid, check) == pod {
				return TestPodUse{Named: true, Due: test.due()}
			}
		}
	}
	return TestPodUse{}
}
