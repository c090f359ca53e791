package counts

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestCountsMatchARecountAndNothingIsLeftBehind(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	const deleted, deferred = gate.State(""), gate.StateFrozen
	now, nodes := time.Unix(1e9, 0), []string{"a", "b", "c", "d"}
	states := []gate.State{gate.StateHeld, gate.StateReleased, gate.StateWaiting, deleted, deferred}
	rapid.Check(t, func(t *rapid.T) {
		store, rule, latest := NewStore(), &gate.Rule{UID: "r"}, map[string]gate.State{}
		store.SetRules([]*gate.Rule{rule})
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			node, state := rapid.SampledFrom(nodes).Draw(t, "node"), rapid.SampledFrom(states).Draw(t, "state")
			verdicts := []gate.Verdict{{
				Rule: rule, Selected: true, State: state, Held: state == gate.StateHeld, Deferred: state == deferred,
			}}
			if state == deleted {
				verdicts = nil
			}
			if state != deferred {
				latest[node] = state
			}
			store.Record(node, verdicts, "", now)
		}
		var held, others, listed []string
		for _, node := range nodes {
			if latest[node] == gate.StateHeld {
				held = append(held, node)
			} else if latest[node] != deleted {
				others = append(others, node)
			}
		}
		report, want := store.Report("r", 3), slices.Concat(held, others)
		for _, line := range report.Lines {
			listed = append(listed, line.Node)
		}
		counted := report.Counts.Held == len(held) && report.Counts.Matched == len(want)
		if !counted || !slices.Equal(listed, want[:min(3, len(want))]) {
			t.Fatalf("got %+v listing %v, from %v", report.Counts, listed, latest)
		}

		for _, node := range nodes {
			store.Record(node, nil, "", now)
		}
		table := store.tables["r"]
		if diff := cmp.Diff(newCounts(), table.counts); diff != "" || len(store.nodes) > 0 {
			t.Fatalf("deleted nodes left %d rows, and counts:\n%s", len(store.nodes), diff)
		}
		store.Record("a", []gate.Verdict{{Rule: rule, Selected: true}}, "", now)
		store.SetRules(nil)
		if len(store.tables) > 0 || len(store.nodes) > 0 {
			t.Fatal("a deleted rule left its table")
		}
	})
}
