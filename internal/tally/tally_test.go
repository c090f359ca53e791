package tally

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

var now = time.Unix(1e9, 0)

func noneStale(types.UID) bool { return false }

func limitedTo(limit string) *gate.Rule {
	return &gate.Rule{Name: "r", UID: "r", Spec: v1alpha1.NodeReadinessRuleSpec{MaxHeld: new(intstr.Parse(limit))}}
}

func result(t *Tally, rule *gate.Rule, node string, state gate.State) Result {
	held := state == gate.StateHeld
	return Result{Node: node, Epoch: t.Epoch(), Verdicts: []gate.Verdict{{Rule: rule, Selected: true, State: state, Held: held, Tainted: held}}}
}

func TestARuleSettlesOnlyOnDecisionsMadeAfterItsChange(t *testing.T) {
	tally, rule, nodes := New(), limitedTo("1"), []string{"a", "b"}
	tally.Sweep([]*gate.Rule{rule}, noneStale, nodes)
	inFlight := result(tally, rule, "a", gate.StateWaiting)
	edited := limitedTo("1")
	tally.Sweep([]*gate.Rule{edited}, noneStale, nodes)
	tally.Record(inFlight, now)
	tally.Record(result(tally, edited, "b", gate.StateWaiting), now)
	if tally.Summary("r").Settled || tally.Reserve(edited, "b", false) {
		t.Fatal("a decision under the former rule counted")
	}
	tally.Doubt(true)
	tally.Record(result(tally, edited, "a", gate.StateWaiting), now)
	if tally.Summary("r").Settled {
		t.Fatal("the rule settled while the nodes were in doubt")
	}
	tally.Doubt(false)
	if !tally.Summary("r").Settled || tally.Reserve(rule, "a", false) || !tally.Reserve(edited, "b", false) {
		t.Fatal("want the rule settled, with a place under its current form alone")
	}
}

func TestPlaces(t *testing.T) {
	tally, rule, nodes := New(), limitedTo("34%"), []string{"a", "b", "c"}
	var called []string
	tally.OnNode(func(node string) { called = append(called, node) })
	tally.Sweep([]*gate.Rule{rule}, noneStale, nodes)
	tally.Record(result(tally, rule, "a", gate.StateHeld), now)
	tally.Record(result(tally, rule, "b", gate.StateReleased), now)
	tally.Record(result(tally, rule, "c", gate.StateReleased), now)
	if !tally.Reserve(rule, "b", false) || tally.Reserve(rule, "c", false) {
		t.Fatal("34% of 3 is 2: want one place beside the adopted node")
	}
	tally.Record(result(tally, rule, "c", gate.StateWaiting), now)

	failed := result(tally, rule, "b", gate.StateHeld)
	failed.Failure, failed.Unsure = "timeout", true
	tally.Record(failed, now)
	if len(called) > 0 || tally.Reserve(rule, "c", false) {
		t.Fatal("a write that may have been stored lost its place")
	}
	failed.Failure, failed.Unsure = "forbidden", false
	tally.Record(failed, now)
	if !slices.Equal(called, []string{"c"}) || !tally.Reserve(rule, "c", false) {
		t.Fatalf("called %v, want the freed place to go to c", called)
	}
}

func TestCountsMatchARecountAndNothingIsLeftBehind(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	nodes, states := []string{"a", "b", "c", "d"}, []gate.State{gate.StateHeld, gate.StateReleased, gate.StateWaiting, ""}
	rapid.Check(t, func(t *rapid.T) {
		tally, rule, latest := New(), limitedTo("2"), map[string]gate.State{}
		tally.Sweep([]*gate.Rule{rule}, noneStale, nodes)
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			node, state := rapid.SampledFrom(nodes).Draw(t, "node"), rapid.SampledFrom(states).Draw(t, "state")
			r := result(tally, rule, node, state)
			if latest[node] = state; state == "" {
				r.Verdicts = nil
			}
			tally.Record(r, now)
		}
		var held, others []string
		for _, node := range nodes {
			if latest[node] == gate.StateHeld {
				held = append(held, node)
			} else if latest[node] != "" {
				others = append(others, node)
			}
		}
		report, want := tally.Report("r", 3), slices.Concat(held, others)
		var listed []string
		for _, line := range report.Lines {
			listed = append(listed, line.Node)
		}
		if report.Counts.Held != len(held) || report.Counts.Matched != len(want) || !slices.Equal(listed, want[:min(3, len(want))]) {
			t.Fatalf("got %+v listing %v, from %v", report.Counts, listed, latest)
		}

		for _, node := range nodes {
			tally.Record(Result{Node: node, Epoch: tally.Epoch()}, now)
		}
		s := tally.sheets["r"]
		if left := len(s.cells) + len(s.places) + len(s.waiting) + len(s.called) + len(tally.pending) + len(tally.pendingIn); left > 0 {
			t.Fatalf("deleted nodes left %d entries", left)
		}
		if diff := cmp.Diff(newSheet().counts, s.counts); diff != "" {
			t.Fatalf("deleted nodes left counts:\n%s", diff)
		}
		if tally.Sweep(nil, noneStale, nil); len(tally.sheets) > 0 {
			t.Fatal("a deleted rule left its sheet")
		}
	})
}
