package numbers

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

func TestAFleetIsWeighedAsEachOfItsNodesWouldBe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		percent := rapid.SampledFrom([]v1alpha1.Percent{"", "0%", "5%", "50%"})
		limits := []v1alpha1.Measurement{{
			Name: "tflops", Min: rapid.SampledFrom([]v1alpha1.Number{"", "0", "99"}).Draw(t, "min"),
			MaxBelowPeers: percent.Draw(t, "below"), MaxAbovePeers: percent.Draw(t, "above"),
		}}
		value := rapid.OneOf(rapid.IntRange(98, 102), rapid.IntRange(98, 102), rapid.IntRange(-50, 300))
		values, ledger := rapid.SliceOfN(value, 1, 30).Draw(t, "values"), task.NewLedger()
		for i, value := range values {
			run := &task.Task{}
			run.Name = fmt.Sprint("node-", i)
			run.Spec = v1alpha1.NodeReadinessTaskSpec{
				Node: run.Name, NodeUID: types.UID(run.Name), Check: "burn", Test: &v1alpha1.TestRun{},
			}
			run.Status.Measurements = []v1alpha1.Measured{{Name: "tflops", Value: fmt.Sprint(value)}}
			ledger.Replace(nil, task.Pack(run))
		}
		check := v1alpha1.Check{Name: "burn", Test: &v1alpha1.TestCheck{Measurements: limits}}
		got := Of(ledger, check, func(*task.Task) bool { return true })[0].Numbers
		if len(got) != len(values) {
			t.Fatalf("got %d numbers of %d nodes", len(got), len(values))
		}
		for _, number := range got {
			want := task.Weigh(limits, number.Task.Status.Measurements, ledger.Peers(number.Task))
			if want.Reason == "" {
				want.Result = ""
			}
			if number.Fault != want.Result {
				t.Fatalf("%s has the fault %q, want %q", number, number.Fault, want.Result)
			}
		}
	})
}
