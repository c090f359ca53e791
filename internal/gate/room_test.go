package gate_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestAnnotationsWithNoRoom(t *testing.T) {
	const m = time.Minute
	full := roomFor(20)
	heldAlone := step{rules: with(a), node: does(full), want: "a [no room] +a"}
	play(t, map[string][]step{
		"the taint is written alone, and lifted": {
			heldAlone, {restart: true, want: "a [no room]"}, {node: does(passes), want: "-a"},
		},
		"the record follows once there is room": {heldAlone, {node: does(roomFor(1000)), want: "a [record] ~a"}},
		"a relabelled node is let go": {
			heldAlone, {node: does(relabelled), unwritten: true, want: "-a"}, {want: "-a"},
			{}, {node: does(tainted("a")), want: "a"},
		},
		"a deleted rule lets go": {heldAlone, {rules: with(aRule("a", deleting)), restart: true, want: "-a"}},
		"a hold needs its place under maxHeld only once": {
			{rules: with(aRule("a", maxHeld)), node: does(full)}, {grant: true, want: "a [no room] +a"},
			{restart: true, want: "a [no room]"},
		},
		"a bootstrap is released without its marker": {
			{rules: with(aRule("a", bootstrap)), node: does(full, joining), want: "a [no room] +a", due: 10 * m},
			{node: does(passes), want: "[no room] -a", due: 10 * m}, {at: 10 * m, want: "[no room]"},
		},
		"one rule's lack of room does not undo another's waiver": {
			{rules: with(aRule("c", deadline(m, v1alpha1.DeadlineActionRelease))), want: "c [record] +c", due: m},
			{
				at: m, rules: with(a, aRule("c", deadline(m, v1alpha1.DeadlineActionRelease))), node: does(full),
				want: "a [record] [no room] +a !c -c",
			},
			{at: m, want: "a [record] [no room]"},
		},
		"a reboot holds the node, and does not hold it for ever": {
			{rules: with(aRule("a", rearmContinuous)), node: does(passes, booted("1")), want: "[record]"},
			{node: does(full, booted("2")), want: "a [record] [no room] +a"}, {want: "a [record] [no room]"},
			{node: does(beats(m)), want: "[record] -a"},
		},
		"a quarantine lasts in memory": {
			passing(quarantine(1)), {node: does(full, fails), want: "a [no room] +a"},
			{node: does(passes), want: "a [no room]"}, {node: does(recheck("a"), full), want: "recheck:a -a"},
		},
	})
}

func TestRoomNeverDecidesATaint(t *testing.T) {
	overHistories(t, func(t *rapid.T, w world, _ gate.Plan) {
		w.node = w.node.DeepCopy()
		roomFor(10000)(w.node)
		roomy := w.decide()
		roomFor(rapid.IntRange(0, 400).Draw(t, "room"))(w.node)
		plan := w.decide()
		if diff := cmp.Diff(roomy.Taints, plan.Taints); diff != "" {
			t.Fatalf("the taints differ (-with room +without):\n%s", diff)
		}
		// What could not be stored may change the next decision, but the writes must end.
		for writes := 0; plan.Writes(); writes++ {
			w.node, w.facts.Memory = plan.Apply(w.node), plan.Memory
			if err := apivalidation.ValidateAnnotationsSize(w.node.Annotations); err != nil || writes == 2 {
				t.Fatalf("write %d gives the taints %v and the error %v", writes, w.node.Spec.Taints, err)
			}
			plan = w.decide()
		}
		if len(plan.Changes) > 0 {
			t.Fatalf("a plan that writes nothing reports %v", plan.Changes)
		}
	})
}
