package gate_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

func TestANodeThatOnlyStaysAsAPartnerIsNotOverdue(t *testing.T) {
	inPairs := func(s *source) { s.Spec.Checks[0].Test.Pair = &v1alpha1.Pair{} }
	b := newTestBed(t, aRule("a", tested("link", 0), inPairs, deadline(time.Minute, v1alpha1.DeadlineActionReport)))
	entry := b.decide().Tests[0].Entry
	b.ledger = task.NewLedger() // With no advice, a node that has passed stays.
	b.ledger.Replace(nil, task.Pack(&task.Task{
		Spec: v1alpha1.NodeReadinessTaskSpec{
			RuleUID: uidOf("a"), Node: b.node.Name, NodeUID: b.node.UID, Check: "link",
			Test: &v1alpha1.TestRun{TestTurn: v1alpha1.TestTurn{DueAt: metav1.NewMicroTime(entry.DueAt), Attempt: 1}},
		},
		Status: task.Status{Phase: v1alpha1.TaskSucceeded, FinishedAt: new(metav1.NewMicroTime(b.now))},
	}))
	b.now = b.now.Add(2 * time.Minute)
	v := b.decide()
	if cause, _ := v.HoldCause(); !v.Held || v.Overdue || cause.Kind != v1alpha1.HoldTest {
		t.Fatalf("held is %t for %v, and overdue is %t", v.Held, cause, v.Overdue)
	}
	b.now = b.now.Add(v1alpha1.DefaultTestTimeout)
	b.want(b.decide(), false, "passed")
}

func TestOnlyANewValueOfALabelMakesATestDue(t *testing.T) {
	watching := func(s *source) {
		s.Spec.Checks[0].Test.Retest = &v1alpha1.Retest{OnLabelChange: v1alpha1.LabelKeys{"driver"}}
	}
	driver := func(version string) nodeOption { return func(n *corev1.Node) { n.Labels["driver"] = version } }
	b := newTestBed(t, aRule("a", tested("first", 0), tested("second", 0), watching))
	b.decide()
	b.podTurns(task.PodSucceeded)
	b.want(b.podTurns(task.PodSucceeded), false, "passed")
	b.want(b.decide(driver("550")), false, "passed")
	b.want(b.decide(func(n *corev1.Node) { delete(n.Labels, "driver") }), false, "passed")
	b.want(b.decide(driver("550")), false, "passed")
	if v := b.decide(driver("570")); !v.Held || !v.Tests[0].State.Due() || v.Tests[1].State != gate.TestPassed {
		t.Fatalf("held is %t, with %+v", v.Held, v.Tests)
	}
	b.want(b.podTurns(task.PodSucceeded), false, "passed")
}

func TestATestThatIsDueEvictsNoWorkWhateverElseHappens(t *testing.T) {
	evicts := func(s *source) { s.Spec.Taint.Effect = corev1.TaintEffectNoExecute }
	busy := func(options ...ruleOption) *testBed {
		b := newTestBed(t, aRule("a", slices.Concat(with(evicts, needsPod, tested("burn", 0)), options)...))
		b.decide(pod("first", gate.Pass))
		b.podTurns(task.PodSucceeded)
		b.work = "pod default/job"
		b.decide(recheck("a"))
		b.now = b.now.Add(time.Hour)
		b.want(b.decide(), false, "is due")
		return b
	}
	b := busy()
	b.want(b.decide(pod("first", gate.Unknown)), false, "is due")
	for _, b := range with(busy(), busy(holdAfter(time.Minute))) {
		b.want(b.decide(pod("second", gate.Fail)), false, "is due")
		b.now = b.now.Add(time.Minute)
		b.want(b.decide(), true, "is due")
	}
}
