package sweep

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func noneStale(types.UID) bool { return false }

func TestARuleIsDoneOnlyOnDecisionsMadeAfterItsChange(t *testing.T) {
	tracker, nodes := NewTracker(), []string{"a", "b"}
	rule, edited := &gate.Rule{UID: "r"}, &gate.Rule{UID: "r"}
	var told []*gate.Rule
	tracker.OnDone(func(rule *gate.Rule) { told = append(told, rule) })
	tracker.Begin([]*gate.Rule{rule}, noneStale, nodes)
	inFlight := tracker.Epoch()
	tracker.Begin([]*gate.Rule{edited}, noneStale, nodes)
	tracker.Decided("a", inFlight)
	tracker.Decided("b", tracker.Epoch())
	if tracker.Done(edited) {
		t.Fatal("a decision under the former rule counted")
	}
	tracker.Pause(true)
	tracker.Decided("a", tracker.Epoch())
	if tracker.Done(edited) || tracker.DoneOnce(edited) {
		t.Fatal("the sweep ended while it was paused")
	}
	tracker.Pause(false)
	if !tracker.Done(edited) || tracker.Done(rule) || len(told) != 1 || told[0] != edited {
		t.Fatalf("told of %v, want the rule done once, in its current form alone", told)
	}
	if left := len(tracker.pending) + len(tracker.pendingIn); left > 0 {
		t.Errorf("the sweep left %d entries", left)
	}
}
