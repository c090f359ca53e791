package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

func noConditions(s *source) { s.Spec.Conditions = nil }

func TestANodeThatMayNotBeAtFaultGetsTimeToPass(t *testing.T) {
	const s, m, after = time.Second, time.Minute, 30 * time.Minute
	type moment struct {
		at   time.Duration
		node []nodeOption
	}
	unready, gone := does(pod("1", gate.Fail)), does(pod("", gate.Fail))
	for name, story := range map[string]struct {
		rule    ruleOption
		moments []moment
		outage  time.Duration
		want    time.Duration
	}{
		"no excuse": {edited, []moment{{0, unready}}, 0, after},
		"unknown beside a test that is due": {
			tested("it", 0), []moment{{0, does(pod("1", gate.Unknown))}, {after, nil}, {time.Hour, unready}}, 0, time.Hour + after,
		},
		"a reboot just before the deadline": {rearm, []moment{{0, unready}, {after - s, does(booted("1"))}}, 0, 2*after - s},
		"a reboot without rearmOnReboot":    {edited, []moment{{0, unready}, {after, does(booted("1"))}}, 0, 2 * after},
		"reboots in a loop": {rearm, []moment{
			{0, unready}, {after, does(booted("1"))}, {after + 2*m, does(booted("2"))}, {after + 20*m, does(booted("3"))},
		}, 0, 2 * after},
		"a rollout":             {edited, []moment{{0, unready}, {after, gone}, {after + m, does(pod("2", gate.Fail))}}, 0, 2 * after},
		"a pod that comes late": {edited, []moment{{0, gone}, {10 * m, unready}}, 0, after + 10*m},
		"an outage":             {edited, []moment{{0, unready}}, 40 * m, after + 40*m},
	} {
		t.Run(name, func(t *testing.T) {
			replace := deadline(after, v1alpha1.DeadlineActionReplace)
			b := newTestBed(t, aRule("a", noConditions, needsPod, replace, story.rule))
			b.watchingSince = t0.Add(story.outage)
			for _, moment := range append(story.moments, moment{at: story.want - s}) {
				b.now = t0.Add(moment.at)
				if b.decide(moment.node...); b.replaced {
					t.Fatalf("it is replaced after %s", moment.at)
				}
			}
			b.now = t0.Add(story.want)
			if b.decide(); !b.replaced {
				t.Fatalf("it is not replaced after %s", story.want)
			}
		})
	}
}

func TestOnlyAFailedTestThatCanPassHasANodeReplaced(t *testing.T) {
	b := newTestBed(t, aRule("a", tested("it", 0), deadline(time.Minute, v1alpha1.DeadlineActionReplace)))
	b.decide()
	b.now = t0.Add(2 * time.Minute)
	if v := b.podTurns(task.PodRunning); !v.Overdue || b.replaced {
		t.Errorf("while the test runs: %+v", v)
	}
	if b.podTurns(task.PodFailed); b.replaced {
		t.Error("it is replaced for a test that no node has passed")
	}
	b.passElsewhere("other type")
	if b.decide(); !b.replaced {
		t.Error("it is not replaced")
	}
}

func TestVetoes(t *testing.T) {
	labelledWith := func(key, value string) nodeOption { return func(n *corev1.Node) { n.Labels[key] = value } }
	for name, veto := range map[string]nodeOption{
		"ours":              annotated(v1alpha1.DoNotRepairAnnotation, "true"),
		"Karpenter's":       annotated("karpenter.sh/do-not-repair", "true"),
		"medik8s'":          labelledWith("remediation.medik8s.io/exclude-from-remediation", "true"),
		"the control plane": labelledWith("node-role.kubernetes.io/control-plane", ""),
		"a cordon":          cordoned,
		"maintenance":       reports("MaintenanceInProgress", corev1.ConditionTrue, 0),
	} {
		b := newTestBed(t, aRule("a", deadline(time.Minute, v1alpha1.DeadlineActionReplace)))
		b.decide(fails)
		b.now = t0.Add(time.Hour)
		plain := b.node.DeepCopy()
		if veto(b.node); gate.Digest(b.node) == gate.Digest(plain) {
			t.Errorf("%s would go unnoticed", name)
		}
		if b.decide(); b.replaced {
			t.Errorf("it is replaced despite %s", name)
		}
		b.node = plain
		if b.decide(); !b.replaced {
			t.Errorf("it is not replaced once %s is gone", name)
		}
	}
}
