package gate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func tested(check string, retries int32) ruleOption {
	return func(s *source) {
		test := &v1alpha1.TestCheck{Namespace: "tests", PodTemplate: "burn", Retries: retries}
		s.Spec.Checks = append(s.Spec.Checks, v1alpha1.Check{Name: check, Test: test})
	}
}

// testBed is one node, with a runner that does at once what each plan wants.
type testBed struct {
	t     rapid.TB
	node  *corev1.Node
	rules []*gate.Rule
	now   time.Time
	plan  gate.Plan
	pod   *gate.TestPod
	blind bool
}

func newTestBed(t rapid.TB, rules ...*gate.Rule) *testBed {
	return &testBed{t: t, node: aNode(joining, passes, booted("0")), rules: rules, now: t0}
}

func (b *testBed) Observe(rule *gate.Rule, check v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if check.Test == nil {
		return observer{}.Observe(rule, check, subject)
	}
	facts := &gate.TestFacts{Template: &corev1.PodTemplateSpec{}, PodsKnown: !b.blind}
	if b.blind {
		facts.Problem = &gate.Problem{Cause: "the watch is broken"}
	}
	if b.pod != nil {
		facts.Pods = []*gate.TestPod{b.pod}
	}
	return gate.Observation{Outcome: gate.Unknown, Test: facts}
}

func (b *testBed) decide(changes ...nodeOption) *gate.Verdict {
	b.t.Helper()
	for _, change := range changes {
		change(b.node)
	}
	b.plan = gate.Decide(b.node, b.rules, b.facts(), b.now)
	b.node = b.plan.Apply(b.node)
	again := gate.Decide(b.node, b.rules, b.facts(), b.now)
	if again.Writes() || len(again.TestChanges) > 0 {
		b.t.Fatalf("deciding again about %v gives %+v", b.node.Annotations, again)
	}
	runs := b.plan.TestRuns
	kept := func(run gate.TestRun) bool { return run.Pod == b.pod.Name && run.Action != gate.TestStop }
	if b.pod != nil && !slices.ContainsFunc(runs, kept) {
		b.pod = nil
	}
	for _, run := range runs {
		if run.Action != gate.TestStart || b.pod != nil {
			continue
		}
		if !gate.TestPodOnRecord(b.node, run.Pod).Due {
			b.t.Fatalf("pod %s is to start, and the record %v does not name it", run.Pod, b.node.Annotations)
		}
		b.pod = &gate.TestPod{Name: run.Pod, Created: b.now}
	}
	return gate.VerdictOf(b.plan.Verdicts, b.rules[0].UID)
}

// facts has room under every limit.
func (b *testBed) facts() gate.Facts {
	places := map[types.UID]gate.Place{uidOf("a"): gate.PlaceGranted, uidOf("b"): gate.PlaceGranted}
	return gate.Facts{Observer: b, Memory: b.plan.Memory, Places: places}
}

func (b *testBed) podTurns(phase gate.TestPodPhase, changes ...nodeOption) *gate.Verdict {
	b.t.Helper()
	b.pod = &gate.TestPod{Name: b.pod.Name, Created: b.pod.Created, Phase: phase, Started: true}
	return b.decide(changes...)
}

func (b *testBed) want(v *gate.Verdict, held bool, words string) {
	b.t.Helper()
	if reason := v.Findings[len(v.Findings)-1].Reason; v.Held != held || !strings.Contains(reason, words) {
		b.t.Fatalf("held is %t for %q, want %t for %q", v.Held, reason, held, words)
	}
}

func TestALaterTestThatRebootsTheNodeFailsInTheEnd(t *testing.T) {
	b := newTestBed(t, aRule("a", rearm, tested("first", 0), tested("second", 0), deadline(time.Hour, "Report")))
	b.rules[0].Spec.Conditions = nil
	since := b.decide().HeldSince
	var v *gate.Verdict
	for _, bootID := range []string{"1", "2", "3"} {
		b.now = b.now.Add(time.Minute)
		b.decide()
		b.podTurns(gate.TestPodSucceeded)
		b.podTurns(gate.TestPodRunning)
		v = b.decide(booted(bootID))
	}
	b.want(v, true, "it was interrupted 3 times")
	if !v.HeldSince.Equal(since) {
		t.Errorf("the deadline started again at %s", v.HeldSince)
	}
	b.want(b.decide(booted("4")), true, "attempt 1 of 1 is due")
}

func TestATimeoutWaitsForThePodsToBeKnown(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	b.podTurns(gate.TestPodRunning)
	if want := t0.Add(v1alpha1.DefaultTestTimeout); !b.plan.NextDue.Equal(want) {
		t.Errorf("the next decision is due at %s, want %s", b.plan.NextDue, want)
	}
	b.blind, b.now = true, t0.Add(time.Hour)
	b.want(b.decide(), true, "unknown, because the watch is broken")
	b.blind = false
	b.want(b.podTurns(gate.TestPodSucceeded), false, "passed")
}

func TestASuccessThatTookTooLongIsAFailure(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	b.pod.Phase, b.pod.Took, b.now = gate.TestPodSucceeded, time.Hour, t0.Add(time.Hour)
	b.want(b.decide(), true, "it did not end within 10m")
}

func TestAStepOfTheNodesClockIsNoTimeout(t *testing.T) {
	for _, lastSeen := range with(gate.TestPodPending, gate.TestPodRunning) {
		b := newTestBed(t, aRule("a", tested("it", 0)))
		b.decide()
		b.podTurns(lastSeen)
		b.pod.Phase, b.pod.Took, b.now = gate.TestPodSucceeded, time.Hour, t0.Add(time.Minute)
		b.want(b.decide(), false, "passed")
	}
}

func TestASuccessFromBeforeARebootProvesNothing(t *testing.T) {
	for _, blind := range with(true, false) {
		b := newTestBed(t, aRule("a", tested("it", 0)))
		b.decide()
		old := &gate.TestPod{Name: b.pod.Name, Phase: gate.TestPodSucceeded, Started: true}
		b.pod, b.blind = nil, blind // The watch has not synced, or is late.
		b.decide(booted("1"))
		b.pod, b.blind = old, false
		b.want(b.decide(), true, "is queued")
	}
}

func TestOnlyAFailedTestAsksForAReplacement(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionReplace)))
	b.decide()
	b.now = t0.Add(2 * time.Minute)
	if v := b.podTurns(gate.TestPodRunning); !v.Overdue || v.Replacement == gate.ReplacementWanted {
		t.Errorf("while the test runs: %+v", v)
	}
	if v := b.podTurns(gate.TestPodFailed); v.Replacement != gate.ReplacementWanted {
		t.Errorf("once it has failed: %+v", v)
	}
}

func TestASuccessorTestsTheNodeThatItTakesOver(t *testing.T) {
	successor := aRule("b", sharing("a"), tested("it", 0))
	b := newTestBed(t, aRule("a", tested("it", 0)))
	b.decide()
	b.podTurns(gate.TestPodFailed)
	b.rules, b.now = []*gate.Rule{successor, aRule("a", deleting)}, t0.Add(time.Hour)
	b.want(b.decide(), true, "is queued")
}

func TestATaintSharedWithAFailingRuleIsNotTolerated(t *testing.T) {
	driver := alsoRequires(v1alpha1.ConditionRequirement{Type: "Driver", RequiredStatus: corev1.ConditionTrue})
	b := newTestBed(t, aRule("a", tested("it", 0)), aRule("b", sharing("a"), driver))
	b.want(b.decide(), true, "starts once the taint readiness.k8s.io/a:NoSchedule is gone")
	b.want(b.decide(reports("Driver", corev1.ConditionTrue, 0)), true, "is queued")
}

// A later release must give a stored run the same pod, or an upgrade would run it again.
func TestAStoredRunKeepsItsPod(t *testing.T) {
	const stored = `{"version":1,"rules":{"r":{"rule":"a","tests":{"Burn_in":{"dueAt":"2030-01-01T12:00:00.25Z",` +
		`"attempt":2,"result":"failed","startedAt":"2030-01-01T12:00:01Z","interruptions":1,"bootID":"b",` +
		`"requeuedAt":"2030-01-01T12:00:02Z","cause":"c","failure":"f","output":"o"}}}}}`
	node := aNode(annotated(v1alpha1.RecordAnnotation, stored))
	record, err := gate.ReadRecord(node)
	want := gate.TestEntry{
		DueAt: t0.Add(250 * time.Millisecond), Attempt: 2, Result: gate.TestResultFailed, StartedAt: t0.Add(time.Second),
		Interruptions: 1, BootID: "b", RequeuedAt: t0.Add(2 * time.Second), Cause: "c", Failure: "f", Output: "o",
	}
	if got := record["r"].Tests["Burn_in"]; err != nil || got != want {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	if use := gate.TestPodOnRecord(node, "burn-in-244039f6eb0c754b"); use != (gate.TestPodUse{Named: true}) {
		t.Errorf("the pod's use is %+v", use)
	}
}

func TestNoNodePassesWithoutASuccess(t *testing.T) {
	phases := []gate.TestPodPhase{
		gate.TestPodRunning, gate.TestPodSucceeded, gate.TestPodFailed, gate.TestPodLost, gate.TestPodAborted,
		gate.TestPodDeleted,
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
			"time":   func(t *rapid.T) { b.now = b.now.Add(time.Duration(rapid.IntRange(1, 700).Draw(t, "s")) * time.Second) },
			"recheck": func(t *rapid.T) {
				if !b.rules[0].Selects(b.node) {
					t.Skip()
				}
				annotated(v1alpha1.RecheckAnnotation, "a")(b.node)
				succeeded = false
			},
			"pod": func(t *rapid.T) {
				if b.pod == nil || b.pod.Phase > gate.TestPodRunning {
					t.Skip()
				}
				b.pod.Phase, b.pod.Started = rapid.SampledFrom(phases).Draw(t, "phase"), true
				succeeded = succeeded || b.pod.Phase == gate.TestPodSucceeded
			},
			"": func(t *rapid.T) {
				if v := b.decide(); v != nil && v.Outcome == gate.Pass && !succeeded {
					t.Fatalf("the node passes with %v", b.node.Annotations)
				}
			},
		})
	})
}
