package limiter

import (
	"flag"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

func limitedTo(limit string) *gate.Rule {
	return &gate.Rule{
		Name: "r", UID: "r", Requirements: "digest",
		Spec: v1alpha1.NodeReadinessRuleSpec{MaxHeld: new(intstr.Parse(limit))},
	}
}

func TestGrant(t *testing.T) {
	for name, tc := range map[string]struct {
		limit              string
		held, wanted, want Count
	}{
		"a percentage rounds up":                     {"20%", Count{}, Count{9, 0}, Count{2, 0}},
		"drained nodes leave the places free":        {"2", Count{0, 2}, Count{5, 0}, Count{2, 0}},
		"all holds stop at twice the limit":          {"2", Count{0, 3}, Count{5, 0}, Count{1, 0}},
		"an unschedulable node counts every hold":    {"2", Count{1, 1}, Count{0, 5}, Count{}},
		"schedulable nodes go first":                 {"3", Count{}, Count{2, 5}, Count{2, 1}},
		"adoptions past the limit leave no room":     {"2", Count{3, 0}, Count{1, 1}, Count{}},
		"the largest limit does not overflow itself": {"2147483647", Count{}, Count{4, 4}, Count{4, 4}},
	} {
		schedulable, unschedulable := Claim{Limit: gate.LimitMaxHeld}, Claim{Limit: gate.LimitMaxHeld, Unschedulable: true}
		granted := Usage{InService: 9, Held: tc.held}.Grant(limitedTo(tc.limit),
			map[Claim]int{schedulable: tc.wanted.Schedulable, unschedulable: tc.wanted.Unschedulable})
		if got := (Count{granted[schedulable], granted[unschedulable]}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestTheSizeOfTheDefaultLimit(t *testing.T) {
	for limit, want := range map[gate.Limit][3]int{
		gate.LimitEviction: {1, 2, 11}, gate.LimitQuarantine: {1, 2, 11}, gate.LimitTest: {1, 2, 11},
		gate.LimitDaemonSets: {5, 5, 11}, gate.LimitUnproven: {5, 5, 11},
	} {
		for i, inService := range []int{1, 20, 101} {
			if got := (Usage{InService: inService}).Size(&gate.Rule{}, limit); got != want[i] {
				t.Errorf("%s among %d nodes: got %d, want %d", limit.Name(nil), inService, got, want[i])
			}
		}
	}
}

type rig struct {
	*Limiter
	rule    *gate.Rule
	counted bool
	woken   []string
}

func newRig(limit string) *rig {
	r := &rig{rule: limitedTo(limit), counted: true}
	r.Limiter = New(func(*gate.Rule) bool { return r.counted }, func(node string) { r.woken = append(r.woken, node) })
	r.SetRules([]*gate.Rule{r.rule})
	return r
}

func (r *rig) verdict(state gate.State) gate.Verdict {
	return gate.Verdict{Rule: r.rule, Selected: true, State: state, Held: state == gate.StateHeld, Limit: gate.LimitMaxHeld}
}

func (r *rig) commit(node string, state gate.State, unsure bool) {
	r.Commit(node, []gate.Verdict{r.verdict(state)}, unsure)
}

func (r *rig) reserve(node string) bool {
	return r.Reserve(node, new(r.verdict(gate.StateWaiting))) == gate.PlaceGranted
}

func TestPlacesGoToTheLongestWaitingOnceAllAreCounted(t *testing.T) {
	r := newRig("1")
	r.counted = false
	for _, node := range []string{"a", "b", "c", "b"} {
		r.commit(node, gate.StateWaiting, false)
	}
	if r.reserve("a") || len(r.woken) > 0 {
		t.Fatal("a place was given before all nodes were counted")
	}
	r.counted = true
	r.Offer(r.rule)
	if r.reserve("b") || !r.reserve("a") {
		t.Fatal("want the one place kept for a")
	}
	r.commit("a", gate.StateGrace, true)
	if !slices.Equal(r.woken, []string{"a"}) {
		t.Fatalf("woke %v, though a's write may have been stored", r.woken)
	}
	r.Release("a")
	if r.reserve("a") || !slices.Equal(r.woken, []string{"a", "b"}) {
		t.Fatalf("woke %v, want the place of a's failed write to go to b", r.woken)
	}
	r.commit("adopted", gate.StateHeld, false)
	if r.reserve("b") {
		t.Fatal("b kept its place, though an adoption has used up the room")
	}
}

func TestJoiningNodesDoNotRaiseAPercentage(t *testing.T) {
	r := newRig("50%")
	r.commit("a", gate.StateHeld, false)
	joining := r.verdict(gate.StateHeld)
	joining.Phase = record.PhaseNew
	for _, node := range []string{"x", "y", "z"} {
		r.Commit(node, []gate.Verdict{joining}, false)
	}
	if r.reserve("b") {
		t.Error("50% of 2 nodes in service gave a second place")
	}
}

func TestANodeWhoseLimitIsFullKeepsNoOtherWaiting(t *testing.T) {
	r := newRig("1")
	r.commit("held", gate.StateHeld, false)
	for _, waiter := range []struct {
		node  string
		limit gate.Limit
	}{{"quarantined", gate.LimitQuarantine}, {"lacks-a-pod", gate.LimitDaemonSets}} {
		v := r.verdict(gate.StateWaiting)
		v.Limit = waiter.limit
		r.Commit(waiter.node, []gate.Verdict{v}, false)
	}
	if !slices.Equal(r.woken, []string{"lacks-a-pod"}) {
		t.Errorf("woke %v, want only the node whose limit has room", r.woken)
	}
}

func TestProofWakesTheNodesThatWereDecidedWithoutIt(t *testing.T) {
	r := newRig("1")
	r.counted = false
	failing, passing := r.verdict(gate.StateWaiting), r.verdict(gate.StateReleased)
	failing.Unproven = true
	passing.Meets = true
	r.Commit("before", []gate.Verdict{failing}, false)
	r.Prove("r", "of an earlier generation")
	if r.Proven(r.rule) {
		t.Fatal("the proof of other requirements was taken")
	}
	r.Commit("passes", []gate.Verdict{passing}, false)
	r.Commit("meanwhile", []gate.Verdict{failing}, false)
	if !r.Proven(r.rule) || !slices.Equal(r.woken, []string{"before", "meanwhile"}) {
		t.Errorf("woke %v, want both failing nodes", r.woken)
	}
}

func TestTheLimitHoldsAndNoPlaceIsLost(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	nodes := []string{"a", "b", "c", "d", "e"}
	rapid.Check(t, func(t *rapid.T) {
		r, stored := newRig("2"), map[string]gate.State{}
		pass := func(node string, fails bool) {
			switch {
			case !fails:
				stored[node] = gate.StateReleased
			case stored[node] == gate.StateHeld || r.reserve(node):
				stored[node] = gate.StateHeld
			default:
				stored[node] = gate.StateWaiting
			}
			r.commit(node, stored[node], false)
		}
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			pass(rapid.SampledFrom(nodes).Draw(t, "node"), rapid.Bool().Draw(t, "fails"))
		}
		for ; len(r.woken) > 0; r.woken = r.woken[1:] {
			pass(r.woken[0], stored[r.woken[0]] != gate.StateReleased)
		}
		count := map[gate.State]int{}
		for node, state := range stored {
			count[state]++
			defer r.Commit(node, nil, false)
		}
		if want := min(2, count[gate.StateHeld]+count[gate.StateWaiting]); count[gate.StateHeld] != want {
			t.Fatalf("got %v, want %d held", stored, want)
		}
		t.Cleanup(func() {
			if p := r.pools["r"]; len(p.members)+len(p.lines)+len(r.serves) > 0 || p.usage != (Usage{}) {
				t.Fatalf("deleted nodes left %+v", p)
			}
		})
	})
}

// awaitsTest commits a node that lacks only a test, and has some work or none.
func (r *rig) awaitsTest(node string, state gate.State, work string) {
	v := r.verdict(state)
	v.Outcome, v.Yields = gate.Fail, v.Held
	v.Findings = []gate.Finding{{Observation: gate.Observation{Outcome: gate.Fail, Excuse: gate.ExcuseTestDue}}}
	v.Tests = []gate.TestStatus{{TestReport: gate.TestReport{Work: work}}}
	r.Commit(node, []gate.Verdict{v}, false)
}

func TestABetterClaimDisplacesANodeThatOnlyWaitsForItsTest(t *testing.T) {
	r := newRig("2")
	wantWoken := func(want ...string) {
		t.Helper()
		if !slices.Equal(r.woken, want) {
			t.Fatalf("woke %v, want %v", r.woken, want)
		}
		r.woken = nil
	}
	r.awaitsTest("idle", gate.StateHeld, "")
	r.awaitsTest("busy", gate.StateHeld, "pod a")
	r.awaitsTest("busy too", gate.StateWaiting, "pod b")
	wantWoken()

	r.awaitsTest("idle too", gate.StateWaiting, "")
	wantWoken("busy")
	if !r.Displaced("busy", r.rule) || r.Displaced("idle", r.rule) {
		t.Fatal("want the busy node alone displaced")
	}
	r.commit("failing", gate.StateWaiting, false)
	r.awaitsTest("busy", gate.StateWaiting, "pod a")
	wantWoken("failing")
	r.commit("failing", gate.StateHeld, false)
	wantWoken() // An idle node displaces no other idle one.

	r.commit("adopted", gate.StateHeld, false)
	r.commit("failing too", gate.StateWaiting, false)
	wantWoken() // The idle node's place would not be enough.
	r.commit("adopted", gate.StateReleased, false)
	wantWoken("idle")
}
