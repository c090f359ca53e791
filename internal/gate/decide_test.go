package gate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// step changes the node, the rules or the time, decides, and applies the plan.
type step struct {
	at      time.Duration
	node    []nodeOption
	rules   []*gate.Rule // Nil keeps the last ones.
	restart bool
	// grant and refuse are the limiter's answer for the rules a and b.
	grant, refuse bool
	cached        bool // No deletion is confirmed.
	// unwritten keeps the plan's memory and throws its write away.
	unwritten bool
	// postponed names a taint to leave as it is.
	postponed string

	// want is the node's taints, its marks, and then each change, all by short names.
	want string
	due  time.Duration
}

func (s step) place() gate.Place {
	switch {
	case s.grant:
		return gate.PlaceGranted
	case s.refuse:
		return gate.PlaceRefused
	}
	return gate.PlaceUndecided
}

func with[T any](items ...T) []T { return append([]T{}, items...) }

func does(options ...nodeOption) []nodeOption { return options }

func summary(plan gate.Plan, node *corev1.Node) string {
	var words []string
	for _, t := range node.Spec.Taints {
		words = append(words, strings.TrimPrefix(t.Key, v1alpha1.TaintPrefix))
	}
	for _, key := range annotationKeys(node) {
		if key == v1alpha1.RecordAnnotation {
			words = append(words, "[record]")
		} else if strings.HasPrefix(key, v1alpha1.CompletionMarkerPrefix) {
			words = append(words, "[marker]")
		}
	}
	if node.Labels[v1alpha1.OverdueLabel] == "true" {
		words = append(words, "[overdue]")
	}
	if _, pending := node.Annotations[v1alpha1.RecheckAnnotation]; pending {
		words = append(words, "[recheck]")
	}
	signs := map[string]string{
		"TaintAdded": "+", "TaintRemoved": "-", "TaintAdopted": "~", "ReadinessDeadlineExceeded": "!",
		"NodeQuarantined": "quarantine:", "Rechecked": "recheck:", "InvalidRecheck": "ignored:",
		"QuarantineEnded": "freed:", "RepairExhausted": "exhausted:",
	}
	for _, change := range plan.Changes {
		words = append(words, signs[change.Reason]+change.Rule)
	}
	return strings.Join(words, " ")
}

func play(t *testing.T, stories map[string][]step) {
	t.Helper()
	for name, steps := range stories {
		t.Run(name, func(t *testing.T) {
			node, facts := aNode(), gate.Facts{Observer: observer{}, WatchingSince: t0.Add(-time.Hour)}
			var rules []*gate.Rule
			for i, s := range steps {
				for _, change := range s.node {
					change(node)
				}
				if s.rules != nil {
					rules = s.rules
				}
				if s.restart {
					facts = gate.Facts{Observer: observer{}, WatchingSince: t0.Add(s.at)}
				}
				facts.Places = map[types.UID]gate.Place{uidOf("a"): s.place(), uidOf("b"): s.place()}
				facts.Postponed = with(record.IDOf(taint(s.postponed)))
				facts.Departed = func(record.RuleKey) bool { return !s.cached }
				plan := gate.Decide(node, rules, facts, t0.Add(s.at))
				written := plan.Apply(node)
				facts.Memory = plan.Memory
				if !s.unwritten {
					node = written
				}
				if got := summary(plan, written); got != s.want {
					t.Fatalf("step %d gave %q, want %q; record %s", i, got, s.want,
						node.Annotations[v1alpha1.RecordAnnotation])
				}
				if due := plan.NextDue; due.IsZero() != (s.due == 0) || s.due != 0 && !due.Equal(t0.Add(s.due)) {
					t.Fatalf("step %d is next due at %v, want after %v", i, due, s.due)
				}
			}
		})
	}
}

var (
	a, b      = aRule("a"), aRule("b", sharing("a"))
	noRules   = with[*gate.Rule]()
	markerOfA = annotated(v1alpha1.CompletionMarkerPrefix+string(uidOf("a")), `{"rule-name":"a"}`)
)

func TestModes(t *testing.T) {
	boot := with(aRule("a", bootstrap))
	play(t, map[string][]step{
		"continuous holds exactly while the node fails": {
			{rules: with(a), want: "a [record] +a"},
			{node: does(passes), want: "-a"},
			{node: does(fails), want: "a [record] +a"},
		},
		"a healthy node in service gets no write": {{rules: with(a), node: does(passes)}},
		"a taint that someone lifts comes back": {
			{rules: with(a), want: "a [record] +a"},
			{node: does(untainted), want: "a [record] +a"},
		},
		"bootstrap holds until the first pass": {
			{rules: boot, want: "a [record] +a"},
			{node: does(passes), want: "[marker] -a"},
			{node: does(fails), want: "[marker]"},
		},
		"a pass at first sight is marked": {{rules: boot, node: does(passes), want: "[marker]"}},
		"a taint that is put back goes once the node passes": {
			{rules: boot, node: does(markerOfA, tainted("a")), want: "a [marker] [record] ~a"},
			{node: does(passes), want: "[marker] -a"},
		},
		"a taint that was put back and lifted by hand stays away": {
			{rules: boot, node: does(markerOfA, tainted("a")), want: "a [marker] [record] ~a"},
			{node: does(untainted), want: "[marker]"},
		},
		"a marker by name is honoured, and goes with the rule": {
			{rules: boot, node: does(annotated(v1alpha1.CompletionMarkerPrefix+"a", "true")), want: "[marker]"},
			{rules: with(aRule("a", bootstrap, deleting))},
		},
		"a continuous rule ignores markers": {{rules: with(a), node: does(markerOfA), want: "a [marker] [record] +a"}},
	})
}

func TestOwnership(t *testing.T) {
	held := step{rules: with(a), want: "a [record] +a"}
	play(t, map[string][]step{
		"a start-up taint is adopted once": {
			{rules: with(a), node: does(tainted("a")), want: "a [record] ~a"}, {want: "a [record]"},
		},
		"a lost record means adoption": {
			held, {node: does(annotated(v1alpha1.RecordAnnotation, "{")), want: "a [record] ~a"},
		},
		"a relabelled node is let go": {held, {node: does(relabelled), want: "-a"}},
		"a deleted rule lets go":      {held, {rules: with(aRule("a", deleting)), want: "-a"}},
		"a deleted rule lifts an unowned taint": {
			{rules: with(aRule("a", deleting)), node: does(tainted("a")), want: "-a"},
		},
		"a taint on an unselected node stays": {{rules: with(a), node: does(relabelled, tainted("a")), want: "a"}},
		"a missing rule lets go only once that is confirmed": {
			held, {rules: noRules, cached: true, want: "a [record]"}, {want: "-a"},
		},
		"a deleted rule lets go only once that is confirmed": {
			held, {rules: with(aRule("a", deleting)), cached: true, want: "a [record]"}, {want: "-a"},
		},
		"the marker of a missing rule goes": {
			{rules: noRules, node: does(markerOfA), cached: true, want: "[marker]"}, {},
		},
		"a rule that does not parse keeps its taint, and others go on": {
			held, {rules: with(aRule("a", unparsable), aRule("c")), node: does(passes, tainted("c")),
				want: "a [record] -c"},
		},
		"a taint that the API server would refuse is never sent": {
			{rules: with(aRule("a", taintKey("readiness.k8s.io/a/b")), aRule("c")), want: "c [record] +c"},
		},
		"a key outside the prefixes is never added": {
			{rules: with(aRule("a", taintKey("example.com/a")))},
		},
		"a shared taint stays while any rule holds": {
			held, {rules: with(a, b), want: "a [record]"}, {rules: with(b), want: "a [record]"},
			{node: does(passes), want: "-b"},
		},
		"a successor takes over at once, past its safeguards": {
			held, {rules: with(aRule("a", deleting), aRule("b", sharing("a"), holdAfter(time.Hour), maxHeld)),
				want: "a [record]"},
		},
		"a completed bootstrap does not take over another rule's taint": {
			{rules: with(aRule("a", bootstrap), b), node: does(markerOfA), want: "a [marker] [record] +b"},
			{rules: with(aRule("a", bootstrap)), want: "[marker] -b"},
		},
		"dry run writes nothing": {{rules: with(aRule("a", dryRun))}, {node: does(passes, tainted("a")), want: "a"}},
		"dry run removes what the rule owns, and then writes nothing": {
			held, {rules: with(aRule("a", dryRun)), want: "-a"}, {node: does(passes)}, {node: does(fails)},
		},
		"a successor takes the taint over from a dry run": {
			held, {rules: with(aRule("a", dryRun), b), want: "a [record]"}, {node: does(passes), want: "-b"},
		},
		"deleting a dry run spares someone else's taint": {
			{rules: with(aRule("a", dryRun, deleting)), node: does(tainted("a")), want: "a"},
		},
	})
}

func TestSafeguards(t *testing.T) {
	const m = time.Minute
	slow, limited := with(aRule("a", holdAfter(m))), with(aRule("a", maxHeld))
	play(t, map[string][]step{
		"holdAfter needs a failure without a break": {
			{rules: slow, due: m}, {at: m / 2, node: does(passes)}, {at: m, node: does(fails), due: 2 * m},
			{at: 2 * m, want: "a [record] +a"},
		},
		"a restart starts holdAfter again": {{rules: slow, due: m}, {at: m, restart: true, due: 2 * m}},
		"an edit starts holdAfter again": {
			{rules: slow, due: m}, {at: m, rules: with(aRule("a", holdAfter(m), edited)), due: 2 * m},
		},
		"a joining node is tainted at once, and is in service after its first pass": {
			{rules: slow, node: does(joining), want: "a [record] +a"},
			{node: does(passes), want: "[record] -a"},
			{at: m, node: does(fails), restart: true, want: "[record]", due: 2 * m},
		},
		"a node first met at ten minutes is in service": {{rules: slow, node: does(aged(10 * m)), due: m}},
		"a node stays joining past ten minutes, and then needs no record": {
			{rules: slow, node: does(aged(9 * m)), want: "a [record] +a"},
			{at: time.Hour, node: does(untainted), want: "a [record] +a"},
			{at: time.Hour, node: does(passes), want: "-a"},
		},
		"releaseAfter needs a pass without a break": {
			{rules: with(aRule("a", releaseAfter(m))), want: "a [record] +a"},
			{node: does(passes), want: "a [record]", due: m},
			{at: m / 2, node: does(fails), want: "a [record]"},
			{at: m, node: does(passes), want: "a [record]", due: 2 * m},
			{at: 2 * m, want: "-a"},
		},
		"releaseAfter taints no node that passes": {{rules: with(aRule("a", releaseAfter(m))), node: does(passes)}},
		"maxHeld waits for a place": {
			{rules: limited}, {grant: true, want: "a [record] +a"}, {want: "a [record]"},
			{node: does(passes), want: "-a"},
		},
		"maxHeld does not limit joining nodes": {{rules: limited, node: does(joining), want: "a [record] +a"}},
		"unknown spares a node in service":     {{rules: with(aRule("a", unknowable)), node: does(passes)}},
		"unknown holds a joining node": {
			{rules: with(aRule("a", unknowable)), node: does(passes, joining), want: "a [record] +a"},
		},
		"a failure beats unknown, and unknown releases nothing": {
			{rules: with(aRule("a", unknowable)), want: "a [record] +a"}, {node: does(passes), want: "a [record]"},
		},
	})
}

func TestTime(t *testing.T) {
	const m = time.Minute
	beating := with(aRule("a", heartbeatAge(m)))
	play(t, map[string][]step{
		"an old heartbeat fails by itself": {
			{rules: beating, node: does(passes), due: m}, {at: m, want: "a [record] +a"},
		},
		"an old heartbeat counts only after watching for that long": {
			{at: 5 * m, rules: beating, node: does(passes), restart: true, due: 6 * m},
			{at: 6 * m, want: "a [record] +a"},
		},
		"a deadline is reported once, also across a restart": {
			{rules: with(aRule("a", deadline(m, v1alpha1.DeadlineActionReport))), want: "a [record] +a", due: m},
			{at: m, restart: true, want: "a [record] [overdue] !a"},
			{at: 2 * m, restart: true, want: "a [record] [overdue]"},
			{at: 2 * m, node: does(passes), want: "-a"},
		},
		"a deadline releases until the node has passed once": {
			{rules: with(aRule("a", deadline(m, v1alpha1.DeadlineActionRelease))), want: "a [record] +a", due: m},
			{at: m, want: "[record] !a -a"},
			{at: time.Hour, restart: true, node: does(relabelled), want: "[record]"},
			{at: time.Hour, node: does(labelled), want: "[record]"},
			{at: time.Hour, node: does(passes)},
			{at: time.Hour, node: does(fails), want: "a [record] +a", due: time.Hour + m},
		},
		"a deadline completes a bootstrap": {
			{rules: with(aRule("a", bootstrap, deadline(m, v1alpha1.DeadlineActionRelease))), want: "a [record] +a",
				due: m}, {at: m, want: "[marker] !a -a"},
		},
		"a rule's bypass ends by itself": {
			{rules: with(aRule("a", ruleBypass(at(m)))), node: does(tainted("a")), want: "-a", due: m},
			{at: m, want: "a [record] +a"},
		},
		"a node's bypass marks no bootstrap": {
			{rules: with(aRule("a", bootstrap)), node: does(passes, annotated(v1alpha1.BypassAnnotation, at(m))),
				due: m}, {at: m, want: "[marker]"},
		},
		"a bypass that does not parse is ignored": {
			{rules: with(aRule("a", ruleBypass("tomorrow"))), want: "a [record] +a"},
		},
		"after a reboot only a new heartbeat counts": {
			{rules: with(aRule("a", rearm, maxHeld)), node: does(passes, booted("1")), want: "[marker] [record]"},
			{at: m, node: does(booted("2"), reports(agent, corev1.ConditionTrue, m)), want: "a [record] +a"},
			{at: 2 * m, node: does(reports(agent, corev1.ConditionTrue, 2*m)), want: "[marker] [record] -a"},
		},
		"after a reboot checks count from 30 s": {
			{rules: with(aRule("a", rearm, expr("true"))), node: does(booted("1")), want: "[marker] [record]"},
			{node: does(booted("2")), want: "a [record] +a", due: m / 2},
			{at: m / 2, want: "[marker] [record] -a"},
		},
		"a first boot ID is only recorded": {
			{rules: with(aRule("a", rearm)), node: does(markerOfA, booted("1")), want: "[marker] [record]"},
		},
	})
}

func TestDryRunPreviewsEnforcement(t *testing.T) {
	preview := aRule("a", dryRun, holdAfter(time.Hour), maxHeld)
	for name, tc := range map[string]struct {
		node      *corev1.Node
		rules     []*gate.Rule
		add, lift bool
	}{
		"adds, without waiting":         {aNode(), with(preview), true, false},
		"keeps what is there":           {aNode(tainted("a")), with(preview), false, false},
		"lifts from a node that passes": {aNode(passes, tainted("a")), with(preview), false, true},
		"leaves another rule's hold": {
			aNode(passes, tainted("a")), with(preview, aRule("b", sharing("a"), expr("false"))), false, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := gate.Decide(tc.node, tc.rules, gate.Facts{Observer: check.NodeOnly{}}, t0).Verdicts[0]
			if diff := cmp.Diff([]bool{tc.add, tc.lift}, []bool{v.WouldAdd, v.WouldLift}); diff != "" {
				t.Errorf("add and lift (-want +got):\n%s", diff)
			}
		})
	}
}
