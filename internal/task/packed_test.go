package task

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

func TestPackingLosesNothing(t *testing.T) {
	fill := randfill.NewWithSeed(1).NumElements(0, 3).Funcs(
		func(at *metav1.Time, c randfill.Continue) { at.Time = time.Unix(1+c.Int63n(1<<32), 0) },
		func(at *metav1.MicroTime, c randfill.Continue) { at.Time = time.UnixMicro(1 + c.Int63n(1<<52)) },
		func(phase *v1alpha1.TaskPhase, c randfill.Continue) {
			*phase = []v1alpha1.TaskPhase{v1alpha1.TaskRunning, v1alpha1.TaskSucceeded, v1alpha1.TaskFailed}[c.Intn(3)]
		},
	)
	kept := 0
	for range 1000 {
		source := &Task{}
		fill.Fill(source)
		if source.Spec.Test == nil || source.Spec.Test.Partner == nil {
			source.Spec.Partner = ""
		}
		if source.Spec.Test != nil {
			source.Spec.Test.Rank = 0 // It is not stored.
		}
		before := source.DeepCopy()
		packed, want := Pack(source), Trim(source)
		if diff := cmp.Diff(want, packed.Unpack()) + cmp.Diff(before, source); diff != "" {
			t.Fatal(diff)
		}
		if packed == nil {
			continue
		}
		if kept++; !packed.endedAt().Equal(EndedAt(want)) {
			t.Fatalf("ended at %s, want %s", packed.endedAt(), EndedAt(want))
		}
	}
	if kept < 500 {
		t.Errorf("only %d tasks were packed", kept)
	}
}

func TestPassesOfOneTestShareAllElse(t *testing.T) {
	a, b := ended("a", "node-a", v1alpha1.TaskSucceeded, 1), ended("b", "node-b", v1alpha1.TaskSucceeded, 2)
	b.Status.Result = "tflops 612"
	b.Spec.Test.DueAt = metav1.NewMicroTime(t0)
	Pack(a) // The table of those in use may start again here.
	if Pack(a).like != Pack(b).like {
		t.Error("each has a copy of its own")
	}
}
