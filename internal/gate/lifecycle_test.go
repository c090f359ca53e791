package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

func TestHeartbeatsGoByOurClock(t *testing.T) {
	const m = time.Minute
	beating := with(aRule("a", heartbeatAge(m)))
	play(t, map[string][]step{
		"one from the future counts from now, and then grows old": {
			{rules: beating, node: does(beats(time.Hour)), due: m}, {at: m / 2, due: m}, {at: m, want: heldNow},
		},
		"one from a slow clock is old at first, and fresh once it changes": {
			{rules: beating, node: does(beats(-time.Hour)), want: heldNow},
			{at: m, node: does(beats(m - time.Hour)), want: "-a", due: 2 * m}, {at: 2 * m, want: heldNow},
		},
		"one that goes back is fresh too": {
			{rules: beating, node: does(passes), due: m}, {at: m / 2, node: does(beats(-time.Hour)), due: 3 * m / 2},
		},
		"a new rule knows what another has seen": {
			{rules: beating, node: does(passes), due: m}, {node: does(beats(-time.Hour)), due: m},
			{rules: with(aRule("c", heartbeatAge(m))), due: m},
		},
	})
}

func TestReboots(t *testing.T) {
	const m = time.Minute
	guarded := with(aRule("a", rearmContinuous, holdAfter(time.Hour), maxHeld))
	timed := with(aRule("a", rearmContinuous, deadline(10*m, v1alpha1.DeadlineActionReport)))
	optional := alsoRequires(v1alpha1.ConditionRequirement{Type: "B", RequiredStatus: "False", DefaultStatus: "False"})
	earlier := `{"version":1,"rules":{"` + string(a.UID) +
		`":{"rule":"a","joining":true,"bootID":"2","rebootedAt":"` + at(0) + `"}}}`
	play(t, map[string][]step{
		"a continuous rule holds at once, also where the node's clock is fast": {
			{rules: guarded, node: does(beats(3*m), booted("1")), want: "[record]"},
			{node: does(booted("2")), want: heldNow}, {at: m, restart: true, want: stillHeld},
			{at: m, node: does(beats(4 * m)), want: "[record] -a"},
			{at: m, node: does(fails), want: "[record]", due: m + time.Hour},
		},
		"a new heartbeat from a slow clock counts": {
			{rules: guarded, node: does(beats(-9*m), booted("1")), want: "[record]"},
			{node: does(booted("2")), want: heldNow}, {node: does(beats(-8 * m)), want: "[record] -a"},
		},
		"a condition that nobody reports keeps its defaultStatus": {
			{rules: with(aRule("a", rearmContinuous, optional)), node: does(passes, booted("1")), want: "[record]"},
			{node: does(booted("2")), want: heldNow}, {node: does(beats(m)), want: "[record] -a"},
		},
		"a reboot that an earlier release noticed goes by the clocks": {
			{rules: guarded, node: does(passes, booted("2"), annotated(v1alpha1.RecordAnnotation, earlier)),
				want: heldNow},
			{node: does(beats(m)), want: "[record] -a"},
		},
		"a reboot in service starts the deadline again, and the next one does not": {
			{rules: timed, node: does(booted("1")), want: heldNow, due: 10 * m},
			{at: 5 * m, node: does(booted("2")), want: stillHeld, due: 15 * m},
			{at: 9 * m, node: does(booted("3")), want: stillHeld, due: 15 * m},
		},
	})
}

func TestUnschedulableNodes(t *testing.T) {
	const m = time.Minute
	report := with(aRule("a", deadline(m, v1alpha1.DeadlineActionReport)))
	const overdueNow = "a [record] [overdue] !a"
	play(t, map[string][]step{
		"one in service goes overdue only once it could take pods": {
			{rules: report, node: does(cordoned), want: heldNow}, {at: time.Hour, want: stillHeld},
			{at: time.Hour, node: does(uncordoned), want: overdueNow},
		},
		"the deadline does not release one in service": {
			{rules: with(aRule("a", deadline(m, v1alpha1.DeadlineActionRelease))), node: does(cordoned), want: heldNow},
			{at: time.Hour, want: stillHeld},
		},
		"one that is overdue already stays so": {
			{rules: report, want: heldNow, due: m}, {at: m, want: overdueNow},
			{at: m, node: does(cordoned), want: "a [record] [overdue]"},
		},
		"a joining one goes overdue": {
			{rules: report, node: does(joining, cordoned), want: heldNow, due: m}, {at: m, want: overdueNow},
		},
		"a joining one that is being deleted does not": {
			{rules: report, node: does(joining, beingDeleted), want: heldNow}, {at: m, want: stillHeld},
		},
	})
	for key, want := range map[string]bool{
		"node.kubernetes.io/not-ready": true, "node.kubernetes.io/unreachable": true, "karpenter.sh/disrupted": true,
		"ToBeDeletedByClusterAutoscaler": true, "DeletionCandidateOfClusterAutoscaler": false,
	} {
		node := aNode(ensure(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule}))
		if got := gate.Decide(node, report, gate.Facts{}, t0).Verdicts[0].Unschedulable; got != want {
			t.Errorf("with the taint %s, Unschedulable is %v", key, got)
		}
	}
}

func TestThePhasesOfANode(t *testing.T) {
	type known struct {
		phase     record.Phase
		firstPass bool
	}
	rules := with(aRule("a", rearmContinuous, deadline(time.Hour, v1alpha1.DeadlineActionReplace)))
	bypassed := annotated(v1alpha1.BypassAnnotation, at(time.Minute))
	for name, tc := range map[string]struct {
		life []nodeOption
		want known
	}{
		"held since it was created": {nil, known{phase: record.PhaseNew}},
		"rebooted before it passed": {does(booted("2"), booted("3")), known{phase: record.PhaseNew}},
		"bypassed for a while": {
			does(bypassed, annotated(v1alpha1.BypassAnnotation, at(0))), known{phase: record.PhaseOpen},
		},
		"untainted by hand":            {does(untainted, booted("2")), known{phase: record.PhaseOpen}},
		"outside the selector a while": {does(relabelled, labelled), known{phase: record.PhaseOpen}},
		"back when it is old":          {does(relabelled, aged(time.Hour), labelled), known{phase: record.PhaseInService}},
		"passes":                       {does(passes), known{record.PhaseNew, true}},
		"has passed":                   {does(passes, fails), known{phase: record.PhaseInService}},
		"rebooted after it passed":     {does(passes, booted("2"), booted("3")), known{phase: record.PhaseRejoining}},
		"passes after such a reboot":   {does(passes, booted("2"), beats(time.Minute)), known{phase: record.PhaseRejoining}},
	} {
		t.Run(name, func(t *testing.T) {
			node := aNode(joining, booted("1"))
			plan := gate.Decide(node, rules, gate.Facts{}, t0)
			for _, change := range tc.life {
				node = plan.Apply(node)
				change(node)
				plan = gate.Decide(node, rules, gate.Facts{}, t0)
			}
			v := plan.Verdicts[0]
			if got := (known{v.Phase, v.FirstPass()}); got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestAPostponedRuleLosesNothing(t *testing.T) {
	const m = time.Minute
	held := step{rules: with(a, aRule("c")), want: "a c [record] +a +c"}
	play(t, map[string][]step{
		"its timer goes on": {
			{rules: with(aRule("a", holdAfter(m))), due: m}, {at: m / 2, postponed: "a", due: m}, {at: m, want: heldNow},
		},
		"only a recheck that concerns it waits": {
			held, {node: does(recheck("c")), postponed: "a", want: "a c [record] recheck:c"},
			{node: does(recheck("*")), postponed: "a", want: "a c [record] [recheck]"},
			{want: "a c [record] recheck:a recheck:c"},
		},
	})
}

// staleObserver answers every check from an earlier version of the node.
type staleObserver gate.Outcome

func (o staleObserver) Observe(*gate.Rule, v1alpha1.Check, *gate.Subject) gate.Observation {
	return gate.Observation{Outcome: gate.Outcome(o), Stale: true}
}

func TestAStaleAnswerNeitherTaintsNorReleases(t *testing.T) {
	rule := gate.Compile(&v1alpha1.NodeReadinessRule{Spec: v1alpha1.NodeReadinessRuleSpec{
		Taint:  v1alpha1.Taint{Key: taint("a").Key, Effect: corev1.TaintEffectNoSchedule},
		Checks: []v1alpha1.Check{{Name: "costly", Expression: "true"}},
	}})
	rule.Proven = true
	for _, c := range []struct {
		tainted     bool
		stale, want gate.Outcome
	}{
		{false, gate.Pass, gate.Pass}, {false, gate.Fail, gate.Unknown},
		{true, gate.Pass, gate.Unknown}, {true, gate.Fail, gate.Fail},
	} {
		node := &corev1.Node{}
		if c.tainted {
			node.Spec.Taints = with(rule.NodeTaint())
		}
		v := gate.Decide(node, with(rule), gate.Facts{Observer: staleObserver(c.stale)}, t0).Verdicts[0]
		if v.Outcome != c.want || v.Tainted != c.tainted {
			t.Errorf("%+v: got %s, tainted: %t", c, v.Outcome, v.Tainted)
		}
	}
}
