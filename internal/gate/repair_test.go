package gate_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

func repairs(s *source) {
	s.Spec.Repair = &v1alpha1.Repair{Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot, v1alpha1.RepairReplace}}
}

func rebootRequested(n *corev1.Node) {
	n.Labels[v1alpha1.RebootRequestedLabel] = n.Status.NodeInfo.BootID
}
func requestGone(n *corev1.Node) { delete(n.Labels, v1alpha1.RebootRequestedLabel) }

func TestTheStepsOfARepair(t *testing.T) {
	const m = time.Minute
	type moment struct {
		at      time.Duration
		node    []nodeOption
		restart bool
		want    string
	}
	wanted := []moment{
		{node: does(fails), want: "Waiting Reboot"}, {at: 9 * m, want: "Waiting Reboot"}, {at: 10 * m, want: "Wanted Reboot"},
	}
	rebooted := append(wanted[:3:3], moment{at: 11 * m, node: does(rebootRequested), want: "Requested Reboot"},
		moment{at: 12 * m, node: does(booted("2")), want: "Recovering Replace"})
	cured := append(rebooted[:5:5], moment{at: 13 * m, node: does(requestGone, beats(13*m)), want: " "})
	after := func(before []moment, more ...moment) []moment { return slices.Concat(before, more) }
	for name, story := range map[string][]moment{
		"a break starts the time again": after(wanted[:2], moment{at: 9 * m, node: does(passes), want: " "},
			moment{at: 9 * m, node: does(fails), want: "Waiting Reboot"}, moment{at: 18 * m, want: "Waiting Reboot"}),
		"so does a restart": after(wanted, moment{at: 11 * m, restart: true, want: "Waiting Reboot"}),
		"an unknown condition is no failure": {
			{node: does(reports(agent, corev1.ConditionUnknown, 0)), want: " Reboot"}, {at: 60 * m, want: " Reboot"},
		},
		"a reboot that nobody asked for gives time, and is no step": after(wanted,
			moment{at: 11 * m, node: does(booted("2")), want: "Waiting Reboot"},
			moment{at: 40 * m, want: "Waiting Reboot"}, moment{at: 41 * m, want: "Wanted Reboot"}),
		"a node that reboots in a loop gets its repair": after(wanted,
			moment{at: 20 * m, node: does(booted("2")), want: "Waiting Reboot"},
			moment{at: 40 * m, node: does(booted("3")), want: "Waiting Reboot"},
			moment{at: 60 * m, node: does(booted("4")), want: "Waiting Reboot"},
			moment{at: 90 * m, node: does(booted("5")), want: "Wanted Reboot"}),
		"the next step follows the time to pass": after(rebooted,
			moment{at: 41 * m, want: "Recovering Replace"}, moment{at: 42 * m, want: "Wanted Replace"}),
		"an outage gives that time again": after(rebooted,
			moment{at: 50 * m, restart: true, want: "Recovering Replace"}, moment{at: 80 * m, want: "Wanted Replace"}),
		"a reboot counts though its request never got on record": after(wanted,
			moment{at: 15 * m, node: does(rebootRequested, booted("2")), restart: true, want: "Recovering Replace"}),
		"a reboot that does not happen is a step": after(rebooted[:4], moment{at: 41 * m, want: "Wanted Replace"}),
		"one that is withdrawn is none": after(rebooted[:4], moment{at: 12 * m, node: does(passes), want: " "},
			moment{at: 13 * m, node: does(requestGone, fails), want: "Waiting Reboot"}),
		"another rule's request is no step for a node that may not be at fault": {
			{node: does(reports(agent, corev1.ConditionUnknown, 0)), want: " Reboot"},
			{at: m, node: does(rebootRequested), want: " Reboot"}, {at: 2 * m, node: does(booted("2")), want: " Reboot"},
		},
		"a relapse goes on":       after(cured, moment{at: 23 * time.Hour, node: does(fails), want: "Waiting Replace"}),
		"a day later it does not": after(cured, moment{at: 25 * time.Hour, node: does(fails), want: "Waiting Reboot"}),
		"a recheck starts afresh": after(cured, moment{at: 60 * m, node: does(fails, recheck("a")), want: "Waiting Reboot"}),
	} {
		t.Run(name, func(t *testing.T) {
			node, rules := aNode(passes, booted("1")), with(aRule("a", repairs))
			facts := gate.Facts{WatchingSince: t0.Add(-time.Hour)}
			for i, now := range story {
				for _, change := range now.node {
					change(node)
				}
				if now.restart {
					facts = gate.Facts{WatchingSince: t0.Add(now.at)}
				}
				plan := gate.Decide(node, rules, facts, t0.Add(now.at))
				node, facts.Memory = plan.Apply(node), plan.Memory
				if repair := plan.Verdicts[0].Repair; string(repair.State)+" "+string(repair.Action) != now.want {
					t.Fatalf("moment %d gave %+v, want %s", i, repair, now.want)
				}
				if again := gate.Decide(node, rules, facts, t0.Add(now.at)); again.Writes() {
					t.Fatalf("moment %d needs a second write", i)
				}
			}
		})
	}
}

func TestAFailedTestIsWeighedAsOneWhateverElseIsInDoubt(t *testing.T) {
	b := newTestBed(t, aRule("a", repairs, quarantine(1), tested("burn", 0)))
	b.decide()
	b.podTurns(task.PodSucceeded)
	b.decide(recheck("a"))
	b.podTurns(task.PodFailed)
	v := b.decide(reports(agent, corev1.ConditionUnknown, 0))
	if v.Quarantine.Active() || b.needs.Request(uidOf("a")).Test == nil {
		t.Fatalf("the test's failure would have the node repaired unweighed: %+v", v.Repair)
	}
	if v = b.decide(booted("1")); !v.Tests[0].State.Due() || v.Repair.Step != 1 {
		t.Fatalf("after a reboot by hand the test is %s, at step %d", v.Tests[0].State, v.Repair.Step)
	}
}
