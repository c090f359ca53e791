package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

func TestALaterTestThatRebootsTheNodeFailsInTheEnd(t *testing.T) {
	b := newTestBed(t, aRule("a", rearm, tested("first", 0), tested("second", 0), deadline(time.Hour, "Report")))
	b.rules[0].Spec.Conditions = nil
	since := b.decide().HeldSince
	var v *gate.Verdict
	for _, bootID := range []string{"1", "2", "3"} {
		b.now = b.now.Add(time.Minute)
		b.decide()
		b.podTurns(task.PodSucceeded)
		b.podTurns(task.PodRunning)
		v = b.decide(booted(bootID))
	}
	b.want(v, true, "it was interrupted 3 times")
	if !v.HeldSince.Equal(since) {
		t.Errorf("the deadline started again at %s", v.HeldSince)
	}
	b.want(b.decide(booted("4")), true, "attempt 1 of 1 is due")
}

func TestATestTimesOutOnlyIfItsPodShowsThat(t *testing.T) {
	for name, story := range map[string]struct {
		state task.PodState
		took  time.Duration
		want  string
	}{
		"it had succeeded, unseen":  {task.PodSucceeded, time.Minute, "passed"},
		"the kubelet ended it":      {task.PodExpired, time.Hour, "it did not end within 10m"},
		"it had hardly begun":       {task.PodExpired, time.Minute, "unknown, because its pod was ended before"},
		"the kubelet cannot end it": {task.PodRunning, 0, "it did not end within 10m"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newTestBed(t, aRule("a", tested("it", 0)))
			b.decide()
			b.podTurns(task.PodRunning)
			b.now = t0.Add(time.Hour)
			b.want(b.decide(), true, "is running")
			if !b.pod.Halted() {
				t.Fatal("the pod runs on")
			}
			b.now = b.now.Add(time.Hour)
			b.pod.State, b.pod.Took = story.state, story.took
			b.want(b.decide(), story.want != "passed", story.want)
		})
	}
}

func TestAnUnreachableNodeTimesNoTestOut(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	b.podTurns(task.PodRunning, reports("Ready", corev1.ConditionUnknown, 0))
	b.now = t0.Add(24 * time.Hour)
	b.want(b.decide(), true, "unknown, because the node's kubelet does not report")
	b.want(b.podTurns(task.PodSucceeded, reports("Ready", corev1.ConditionTrue, 0)), false, "passed")
}

func TestAPodThatCannotStartBlamesTheNodeOnlyIfAnotherHasPassed(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	for _, wait := range []time.Duration{2, 8, 32, 128, 300, 300} {
		b.want(b.podTurns(task.PodUnstartable), true, "unknown")
		if due := b.plan.NextDue.Sub(b.now); b.pod != nil || due != wait*time.Second {
			t.Fatalf("the next pod comes after %s, want %ds", due, wait)
		}
		b.now = b.plan.NextDue
		b.decide()
	}
	b.passElsewhere("")
	b.want(b.podTurns(task.PodUnstartable), true, "failed on attempt 1 of 1")
}

func TestANewPodSpecVoidsFailuresAndLeavesPasses(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 1), deadline(time.Hour, v1alpha1.DeadlineActionReplace)))
	b.decide()
	stuck := b.pod.Name
	b.useImage("second")
	if b.decide(); b.pod.Name == stuck {
		t.Error("the pod that never started was kept")
	}
	b.podTurns(task.PodFailed)
	b.want(b.podTurns(task.PodFailed), true, "failed on attempt 2 of 2")
	b.useImage("third")
	v := b.decide()
	if b.want(v, true, "attempt 1 of 2 is starting"); v.Overdue {
		t.Error("the node is still overdue")
	}
	b.podTurns(task.PodRunning)
	b.useImage("fourth")
	b.want(b.podTurns(task.PodFailed), true, "attempt 1 of 2 is starting")
	b.podTurns(task.PodSucceeded)
	b.useImage("fifth")
	b.want(b.decide(), false, "passed on attempt 1 of 2")
}

func TestASuccessThatTookTooLongIsAFailure(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	b.pod.State, b.pod.Took, b.now = task.PodSucceeded, time.Hour, t0.Add(time.Hour)
	b.want(b.decide(), true, "it did not end within 10m")
}

func TestAStepOfTheNodesClockIsNoTimeout(t *testing.T) {
	for _, lastSeen := range with(task.PodWaiting, task.PodRunning) {
		b := newTestBed(t, aRule("a", tested("it", 0)))
		b.decide()
		b.podTurns(lastSeen)
		b.pod.State, b.pod.Took, b.now = task.PodSucceeded, time.Hour, t0.Add(time.Minute)
		b.want(b.decide(), false, "passed")
	}
}

func TestASuccessFromBeforeARebootProvesNothing(t *testing.T) {
	for _, taskEndsFirst := range with(true, false) {
		b := newTestBed(t, aRule("a", tested("it", 0)))
		b.decide()
		if b.pod.State = task.PodSucceeded; taskEndsFirst {
			b.runTasks()
		}
		b.want(b.decide(booted("1")), true, "is starting")
	}
}

func TestASuccessorTestsTheNodeThatItTakesOver(t *testing.T) {
	successor := aRule("b", sharing("a"), tested("it", 0))
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	b.podTurns(task.PodFailed)
	b.rules, b.now = []*gate.Rule{successor, aRule("a", deleting)}, t0.Add(time.Hour)
	b.want(b.decide(), true, "is starting")
}

func TestATaintSharedWithAFailingRuleIsNotTolerated(t *testing.T) {
	driver := alsoRequires(v1alpha1.ConditionRequirement{Type: "Driver", RequiredStatus: corev1.ConditionTrue})
	b := newTestBed(t, aRule("a", tested("it", 0)), aRule("b", sharing("a"), driver))
	b.want(b.decide(), true, "starts once the taint readiness.k8s.io/a:NoSchedule is gone")
	b.want(b.decide(reports("Driver", corev1.ConditionTrue, 0)), true, "is starting")
}

// A later release must give a stored run the same pod, or an upgrade would run it again.
func TestAStoredRunKeepsItsPod(t *testing.T) {
	const stored = `{"version":1,"rules":{"r":{"rule":"a","taint":{"key":"readiness.k8s.io/a","effect":"NoSchedule"},` +
		`"tests":{"Burn_in":{"dueAt":"2030-01-01T12:00:00.25Z","attempt":2,"failure":"f"}}}}}`
	b := newTestBed(t, aRule("a", tested("Burn_in", 1), func(s *source) { s.UID = "r" }))
	b.want(b.decide(tainted("a"), annotated(v1alpha1.RecordAnnotation, stored)), true, "attempt 2 of 2")
	if b.pod.Name != "burn-in-244039f6eb0c754b" {
		t.Errorf("the pod is %s", b.pod.Name)
	}
}

func TestNoNodePassesWithoutASuccess(t *testing.T) {
	phases := []task.PodState{
		task.PodRunning, task.PodSucceeded, task.PodFailed, task.PodLost, task.PodAborted, task.PodRemoved,
		task.PodExpired, task.PodUnstartable,
	}
	rapid.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom([]ruleOption{edited, bootstrap, rearm}).Draw(t, "mode")
		b := newTestBed(t, aRule("a", mode, tested("it", rapid.Int32Range(0, 2).Draw(t, "retries"))))
		b.decide()
		succeeded := false
		change := func(options ...nodeOption) func(*rapid.T) {
			return func(t *rapid.T) { rapid.SampledFrom(options).Draw(t, "change")(b.node) }
		}
		t.Repeat(map[string]func(*rapid.T){
			"agent":  change(passes, fails),
			"reboot": change(booted("0"), booted("1")),
			"labels": change(relabelled, labelled, labelled),
			"taint":  change(untainted),
			"bypass": func(*rapid.T) { annotated(v1alpha1.BypassAnnotation, at(b.now.Sub(t0)+time.Minute))(b.node) },
			"watch":  func(*rapid.T) { b.blind = !b.blind },
			"image":  func(t *rapid.T) { b.useImage(rapid.SampledFrom(ruleNames).Draw(t, "image")) },
			"tasks":  func(*rapid.T) { b.deleteTasks() },
			"time":   func(t *rapid.T) { b.now = b.now.Add(time.Duration(rapid.IntRange(1, 700).Draw(t, "s")) * time.Second) },
			"recheck": func(t *rapid.T) {
				if !b.rules[0].Selects(b.node) {
					t.Skip()
				}
				annotated(v1alpha1.RecheckAnnotation, "a")(b.node)
				succeeded = false
			},
			"pod": func(t *rapid.T) {
				if b.pod == nil || b.pod.State > task.PodRunning {
					t.Skip()
				}
				b.pod.State, b.pod.Step = rapid.SampledFrom(phases).Draw(t, "state"), 1
				succeeded = succeeded || b.pod.State == task.PodSucceeded
			},
			"": func(t *rapid.T) {
				if v := b.decide(); v != nil && v.Outcome == gate.Pass && !succeeded {
					t.Fatalf("the node passes with %v", b.node.Annotations)
				}
			},
		})
	})
}
