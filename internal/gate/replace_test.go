package gate_test

import (
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func noConditions(s *source) { s.Spec.Conditions = nil }

func TestANodeThatMayNotBeAtFaultGetsTimeToPass(t *testing.T) {
	const (
		s, m, after        = time.Second, time.Minute, 30 * time.Minute
		none, kept, wanted = gate.ReplacementNone, gate.ReplacementKept, gate.ReplacementWanted
	)
	type moment struct {
		at   time.Duration
		node []nodeOption
		want gate.Replacement
	}
	unready, gone := does(pod("1", gate.Fail)), does(pod("", gate.Fail))
	for name, story := range map[string]struct {
		rule    ruleOption
		moments []moment
	}{
		"unknown beside a test that is due": {tested("it", 0), []moment{
			{0, does(pod("1", gate.Unknown)), none}, {after, nil, kept},
			{time.Hour, unready, kept}, {time.Hour + 5*m - s, nil, kept}, {time.Hour + 5*m, nil, wanted},
		}},
		"a reboot just before the deadline": {rearm, []moment{
			{0, unready, none}, {after - s, does(booted("1")), none}, {after, nil, kept},
			{after + m, nil, kept}, {after + 5*m, nil, wanted},
		}},
		"a reboot without rearmOnReboot": {edited, []moment{
			{0, unready, none}, {after, does(booted("1")), kept}, {after + 5*m, nil, wanted},
		}},
		"reboots in a loop": {rearm, []moment{
			{0, unready, none}, {after, does(booted("1")), kept}, {after + 2*m, does(booted("2")), kept},
			{after + 5*m - s, does(booted("3")), kept}, {after + 5*m, nil, kept}, {after + 6*m, nil, wanted},
		}},
		"a rollout": {edited, []moment{
			{0, unready, none}, {after, nil, wanted}, {time.Hour, gone, kept},
			{time.Hour + m, does(pod("2", gate.Fail)), kept}, {time.Hour + 5*m, nil, wanted},
		}},
		"a pod that comes late": {edited, []moment{
			{0, gone, none}, {after, nil, wanted}, {time.Hour, unready, kept}, {time.Hour + 5*m, nil, wanted},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			replace := deadline(after, v1alpha1.DeadlineActionReplace)
			b := newTestBed(t, aRule("a", noConditions, needsPod, replace, story.rule))
			for _, moment := range story.moments {
				b.now = t0.Add(moment.at)
				if got := b.decide(moment.node...).Replacement; got != moment.want {
					t.Fatalf("after %s the answer is %d, want %d", moment.at, got, moment.want)
				}
			}
		})
	}
}

func TestTheTimeToPassFollowsAnEditOfTheDeadline(t *testing.T) {
	const s, m = time.Second, time.Minute
	for _, tc := range []struct{ before, after, want time.Duration }{{10 * m, m, m}, {m, 3 * m, 3 * m}} {
		rule := func(after time.Duration) *gate.Rule {
			return aRule("a", noConditions, needsPod, deadline(after, v1alpha1.DeadlineActionReplace))
		}
		b := newTestBed(t, rule(tc.before))
		b.decide(does(pod("", gate.Fail))...)
		podCame := t0.Add(30 * s)
		b.now = podCame
		b.decide(does(pod("1", gate.Fail))...)

		b.rules[0], b.now = rule(tc.after), podCame.Add(tc.want-s)
		early := b.decide().Replacement
		b.now = podCame.Add(tc.want)
		if late := b.decide().Replacement; early != gate.ReplacementKept || late != gate.ReplacementWanted {
			t.Errorf("from %s to %s: the answers around %s are %d and %d", tc.before, tc.after, tc.want, early, late)
		}
	}
}
