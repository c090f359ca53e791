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
	const deleted = gate.State("")
	now, nodes := time.Unix(1e9, 0), []string{"a", "b", "c", "d"}
	states := []gate.State{gate.StateHeld, gate.StateReleased, gate.StateWaiting, deleted}
	rapid.Check(t, func(t *rapid.T) {
		store, rule, latest := NewStore(), &gate.Rule{UID: "r"}, map[string]gate.State{}
		store.SetRules([]*gate.Rule{rule})
		for range rapid.IntRange(0, 30).Draw(t, "steps") {
			node, state := rapid.SampledFrom(nodes).Draw(t, "node"), rapid.SampledFrom(states).Draw(t, "state")
			verdicts := []gate.Verdict{{
				Rule: rule, Selected: true, State: state, Held: state == gate.StateHeld,
			}}
			if state == deleted {
				verdicts = nil
			}
			latest[node] = state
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
	})
}

func TestADeletedRuleLeavesOnlyTheRowsOfOthers(t *testing.T) {
	store, goes, stays := NewStore(), &gate.Rule{UID: "goes"}, &gate.Rule{UID: "stays"}
	store.SetRules([]*gate.Rule{goes, stays})
	store.Record("a", []gate.Verdict{{Rule: goes, Selected: true}}, "", time.Now())
	store.Record("b", []gate.Verdict{{Rule: goes, Selected: true}, {Rule: stays, Selected: true}}, "", time.Now())
	store.SetRules([]*gate.Rule{stays})
	if len(store.tables) != 1 || len(store.nodes) != 1 || len(store.nodes["b"]) != 1 || store.Report("stays", 9).Total != 1 {
		t.Errorf("%d tables are left, and the rows %v", len(store.tables), store.nodes)
	}
}
