package gate_test

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestASuccessorThatComesFirstTestsTheNodeToo(t *testing.T) {
	bypassed := annotated(v1alpha1.BypassAnnotation, at(2*time.Hour))
	for name, story := range map[string]struct {
		mode      ruleOption
		meanwhile nodeOption
	}{
		"bootstrap-only":         {bootstrap, passes},
		"with a hold of its own": {edited, fails},
		"under a bypass":         {edited, bypassed},
	} {
		t.Run(name, func(t *testing.T) {
			old, successor := aRule("a", tested("it", 0)), aRule("b", sharing("a"), story.mode, tested("it", 0))
			b := newTestBed(t, old)
			b.decide()
			b.podTurns(gate.TestPodFailed)
			b.now = t0.Add(time.Hour)
			b.decide(story.meanwhile)
			b.rules = with(successor, old)
			b.decide()
			b.rules = with(successor, aRule("a", deleting))
			b.decide()
			b.rules, b.now = with(successor), t0.Add(3*time.Hour)
			b.pod = nil
			b.want(b.decide(passes), true, "is queued")
			b.want(b.podTurns(gate.TestPodSucceeded), false, "passed")
		})
	}
}

func TestASuccessorLeavesANodeThatTheDeadlineReleased(t *testing.T) {
	for _, mode := range with(edited, bootstrap) {
		old := aRule("a", mode, tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionRelease))
		b := newTestBed(t, old)
		b.decide()
		b.podTurns(gate.TestPodFailed)
		b.now = t0.Add(time.Hour)
		b.decide()
		b.rules = with(aRule("b", sharing("a"), tested("it", 0)), old)
		b.want(b.decide(), false, "no test is needed")
	}
}

func TestWithNoRoomOnlyAHoldThatNeedsNoRunEnds(t *testing.T) {
	for name, story := range map[string]struct {
		cause nodeOption
		held  bool
	}{
		"a failure in service": {fails, false},
		"an adopted taint":     {tainted("a"), true},
		"a recheck":            {recheck("a"), true},
		"a joining node":       {joining, true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBed(t, aRule("a", tested("it", 0)))
			b.node = aNode(passes, story.cause, roomFor(0))
			for range 2 {
				if v := b.decide(); !v.Held || !v.NoRoom {
					t.Fatalf("at first: %+v", v)
				}
			}
			b.now = t0.Add(time.Hour)
			if v := b.decide(passes); v.Tainted != story.held {
				t.Errorf("once all else passes: %+v", v)
			}
		})
	}
}

func TestTheDeadlineDropsARunThatHasNotEnded(t *testing.T) {
	for name, atDeadline := range map[string]nodeOption{"alone": passes, "beside a failure": fails} {
		t.Run(name, func(t *testing.T) {
			b := newTestBed(t, aRule("a", tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionRelease)))
			b.decide()
			b.podTurns(gate.TestPodRunning)
			b.now = t0.Add(time.Minute)
			if v := b.decide(atDeadline); v.State != gate.StateWaived || b.pod != nil {
				t.Fatalf("at the deadline the pod is %+v: %+v", b.pod, v)
			}
			b.want(b.decide(passes), false, "no test is needed")
			b.want(b.decide(fails), true, "no test is needed")
		})
	}
}

func TestRulesThatShareATaintDoNotHandARunBackAndForth(t *testing.T) {
	b := newTestBed(t,
		aRule("a", tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionRelease)),
		aRule("b", sharing("a"), tested("it", 0), deadline(2*time.Minute, v1alpha1.DeadlineActionRelease)))
	b.node = aNode(passes, tainted("a"))
	for minute := range time.Duration(3) {
		b.now = t0.Add(minute * time.Minute)
		if v := b.decide(); v.Tainted != (minute < 2) {
			t.Fatalf("in minute %d: %+v", minute, v)
		}
	}
}
