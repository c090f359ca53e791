package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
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
			b.podTurns(task.PodFailed)
			b.now = t0.Add(time.Hour)
			b.decide(story.meanwhile)
			b.rules = with(successor, old)
			b.decide()
			b.rules = with(successor, aRule("a", deleting))
			b.decide()
			b.rules, b.now = with(successor), t0.Add(3*time.Hour)
			b.podSince = b.now
			b.want(b.decide(passes), true, "is starting")
			b.want(b.podTurns(task.PodSucceeded), false, "passed")
		})
	}
}

func TestASuccessorLeavesANodeThatTheDeadlineReleased(t *testing.T) {
	for _, mode := range with(edited, bootstrap) {
		old := aRule("a", mode, tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionRelease))
		b := newTestBed(t, old)
		b.decide()
		b.podTurns(task.PodFailed)
		b.now = t0.Add(time.Hour)
		b.decide()
		b.rules = with(aRule("b", sharing("a"), tested("it", 0), addedLater, runs("another")), old)
		b.want(b.decide(), false, "untested")
	}
}

// addedLater dates a rule's tests from when the node is half an hour old.
func addedLater(s *source) { s.CreationTimestamp = metav1.NewTime(t0.Add(30 * time.Minute)) }

func runs(template string) ruleOption {
	return func(s *source) { s.Spec.Checks[0].Test.PodTemplate = template }
}

func TestUntestedIsNotPassed(t *testing.T) {
	other := func(s *source) { s.UID = uidOf("b") }
	for name, next := range map[string][][]*gate.Rule{
		"the check is renamed":      {{aRule("a", tested("renamed", 0), addedLater)}},
		"the rule is created again": {{aRule("a", deleting)}, nil, {aRule("a", other, tested("it", 0), addedLater)}},
		"another rule runs it":      {nil, {aRule("b", bootstrap, tested("that", 0), addedLater)}},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBed(t, aRule("a", tested("it", 0)))
			b.decide()
			b.podTurns(task.PodFailed)
			b.now = t0.Add(time.Hour)
			b.deleteTasks()
			var v *gate.Verdict
			for _, b.rules = range next {
				v = b.decide()
			}
			if b.want(v, true, "is starting"); v.OnlyAwaitsTest() {
				t.Error("a node that has failed only waits for its turn")
			}
			b.want(b.podTurns(task.PodSucceeded), false, "passed")
			if recorded, _ := record.Read(b.node); len(recorded.FailedTests) > 0 {
				t.Errorf("after a pass the record has %v", recorded.FailedTests)
			}
		})
	}
}

func TestAnOldPassDoesNotOutweighALaterFailure(t *testing.T) {
	first := aRule("a", tested("it", 0))
	b := newTestBed(t, first)
	b.decide()
	b.podTurns(task.PodSucceeded)
	b.rules, b.now = with(aRule("a", tested("renamed", 0))), t0.Add(time.Hour)
	b.decide()
	b.podTurns(task.PodFailed)
	b.rules = with(first)
	b.want(b.decide(), true, "is starting")
}

func TestATestIsDueOnANodeThatIsNewerThanItHoweverLateItIsSelected(t *testing.T) {
	for due, rule := range map[bool]*gate.Rule{
		true: aRule("a", bootstrap, tested("it", 0)), false: aRule("a", tested("it", 0), addedLater),
	} {
		b := newTestBed(t, rule)
		b.decide(relabelled)
		b.now = t0.Add(time.Hour)
		b.want(b.decide(labelled), due, map[bool]string{true: "is starting", false: "untested"}[due])
	}
}

func TestARecheckOfANodeThatIsNotSelectedOutlastsARenaming(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0), addedLater))
	b.now = t0.Add(time.Hour)
	b.decide(recheck("a"))
	b.podTurns(task.PodSucceeded)
	b.decide(relabelled, recheck("a"))
	b.rules = with(aRule("a", tested("renamed", 0), addedLater))
	b.want(b.decide(labelled), true, "is starting")
}

func TestATestWaitsForAnIdleNode(t *testing.T) {
	evicts := func(s *source) { s.Spec.Taint.Effect = corev1.TaintEffectNoExecute }
	for name, story := range map[string]struct {
		rule  ruleOption
		cause nodeOption
		held  bool
	}{
		"after a recheck":                 {edited, recheck("a"), true},
		"after a reboot":                  {rearmContinuous, booted("1"), true},
		"after a recheck under NoExecute": {evicts, recheck("a"), false},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBed(t, aRule("a", noConditions, tested("it", 0), addedLater, story.rule))
			b.now, b.work = t0.Add(time.Hour), "pod ml/training"
			b.decide()
			v := b.decide(story.cause)
			if b.want(v, story.held, "starts once the node's work has ended: pod ml/training"); b.pod != nil || v.Phase.Joining() {
				t.Fatalf("the node is %s, and has the pod %+v", v.Phase, b.pod)
			}
			b.work = ""
			b.want(b.decide(), true, "is starting")
			b.podTurns(task.PodRunning)
			b.work = "pod ml/tolerant"
			if b.decide(); b.pod != nil {
				t.Error("the test runs on beside work")
			}
		})
	}
}

func TestARebootedNodeWhoseWorkStayedNeedsAPlace(t *testing.T) {
	b := newTestBed(t, aRule("a", rearmContinuous, tested("it", 0), addedLater))
	b.now, b.work, b.place = t0.Add(time.Hour), "pod ml/training", gate.PlaceRefused
	b.decide()
	b.want(b.decide(booted("1")), true, "other conditions and checks pass")
	if v := b.decide(beats(2 * time.Hour)); v.Tainted || !v.AwaitsTurn() {
		t.Errorf("with no room: %+v", v)
	}
}

func TestOnlyAHoldThatWaitsForItsTestYields(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 1), addedLater))
	b.now, b.work = t0.Add(time.Hour), "pod ml/training"
	b.decide(recheck("a"))
	b.place = gate.PlaceRefused
	b.want(b.decide(), false, "starts once the rule holds the node")
	b.place, b.work = gate.PlaceGranted, ""
	b.decide()
	b.place = gate.PlaceRefused
	b.want(b.podTurns(task.PodRunning), true, "is running")
	b.want(b.podTurns(task.PodFailed), true, "attempt 2 of 2")
	if v := b.podTurns(task.PodFailed); !v.TakesPlace() {
		t.Errorf("a failure that may be the test's takes no place: %+v", v)
	}
	b.passElsewhere("other type")
	if v := b.decide(); !v.TakesPlace() {
		t.Errorf("another machine type has confirmed the failure: %+v", v)
	}
	b.passElsewhere("")
	if v := b.decide(); !v.Held || v.TakesPlace() {
		t.Errorf("the node's own failure takes a place: %+v", v)
	}
	b.work = "pod ml/tolerant"
	b.want(b.decide(recheck("a")), true, "is due")
}

func TestOnlyARecheckRunsOnACordonedNode(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.want(b.decide(cordoned), true, "starts once the node is schedulable")
	b.want(b.decide(recheck("a")), true, "is starting")
}

func TestTheDeadlineDropsARunThatHasNotEnded(t *testing.T) {
	for name, atDeadline := range map[string]nodeOption{"alone": passes, "beside a failure": fails} {
		t.Run(name, func(t *testing.T) {
			b := newTestBed(t, aRule("a", tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionRelease)))
			b.decide()
			b.podTurns(task.PodRunning)
			b.now = t0.Add(time.Minute)
			if v := b.decide(atDeadline); v.Held || b.pod != nil {
				t.Fatalf("at the deadline the pod is %+v: %+v", b.pod, v)
			}
			b.want(b.decide(passes), false, "untested")
			b.want(b.decide(fails), true, "untested")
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
