package task

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// TestMain fixes the seed. The flag -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

var t0 = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func replacing(limit int32, action v1alpha1.DeadlineAction) *gate.Rule {
	return &gate.Rule{Spec: v1alpha1.NodeReadinessRuleSpec{Deadline: &v1alpha1.Deadline{Action: action, MaxReplacements: &limit}}}
}

// fleet has nodes of two types fail one test, and charges for each as the controller would.
type fleet struct {
	budget *Budget
	ledger *Ledger
	now    time.Time
	nodes  int
}

func newFleet(limit int32) *fleet {
	return &fleet{budget: BudgetOf(replacing(limit, v1alpha1.DeadlineActionReplace), nil, t0), ledger: NewLedger(), now: t0}
}

func (f *fleet) wait(length time.Duration, passes ...FirstPass) {
	f.now = f.now.Add(length)
	Settle(f.budget, passes, f.ledger, f.now)
}

func (f *fleet) pass(machineType string) {
	f.now = f.now.Add(time.Second)
	f.ledger.NotePass("spec", machineType, Pass{"good", f.now})
	f.wait(0, FirstPass{machineType, f.now})
}

// replaces is for a node that fails the test, or with no test a condition.
func (f *fleet) replaces(machineType string, test *gate.TestStatus) bool {
	f.nodes++
	f.wait(time.Second)
	node := &Node{UID: types.UID(fmt.Sprint(f.nodes)), MachineType: machineType}
	return Charge(f.budget, node, &RequestNeed{Action: v1alpha1.TaskActionReplace, Test: test}, f.ledger, f.now) == ""
}

func failedTest(confirmedBy string) *gate.TestStatus {
	return &gate.TestStatus{TestReport: gate.TestReport{Entry: record.TestEntry{PodSpec: "spec", ConfirmedBy: confirmedBy}}}
}

func TestATestThatIsWrongForOneTypeCostsOneNodeOfIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, lost, hasPassed := newFleet(rapid.Int32Range(1, 5).Draw(t, "limit")), 0, false
		t.Repeat(map[string]func(*rapid.T){
			"another type passes": func(*rapid.T) {
				f.pass("b")
				hasPassed = true
			},
			"time": func(t *rapid.T) { f.wait(time.Duration(rapid.IntRange(1, 30).Draw(t, "hours")) * time.Hour) },
			"edit": func(t *rapid.T) {
				f.budget = BudgetOf(replacing(1, v1alpha1.DeadlineActionReport), f.budget, f.now)
				f.budget = BudgetOf(replacing(rapid.Int32Range(1, 5).Draw(t, "limit"), v1alpha1.DeadlineActionReplace), f.budget, f.now)
			},
			"a node fails": func(t *rapid.T) {
				wanted := hasPassed && lost == 0
				if f.replaces("a", failedTest("")) != wanted {
					t.Fatalf("after %d, with %+v, want a replacement: %t", lost, f.budget, wanted)
				}
				if wanted {
					lost++
				}
			},
		})
	})
}

func TestAChargeForOneFailureDoesNotCoverAnother(t *testing.T) {
	f, node := newFleet(1), &Node{UID: "1"}
	charge := func(test *gate.TestStatus) string {
		return Charge(f.budget, node, &RequestNeed{Action: v1alpha1.TaskActionReplace, Test: test}, f.ledger, f.now)
	}
	if refusal := charge(nil); refusal != "" {
		t.Fatalf("for a condition: %s", refusal)
	}
	if charge(failedTest("")) == "" {
		t.Error("the node may be replaced for a test that no node has passed")
	}
	if refusal := charge(failedTest("good")); refusal != "" || f.budget.Used != 1 {
		t.Errorf("for a failure of its own: %q, with %d used", refusal, f.budget.Used)
	}
}

func TestWhatGivesAReplacementBack(t *testing.T) {
	f := newFleet(2)
	want := func(replaced bool, why string) {
		t.Helper()
		if f.replaces("a", nil) != replaced {
			t.Fatalf("%s: want a replacement: %t; the budget is %+v", why, replaced, f.budget)
		}
	}
	f.pass("a")
	want(true, "the first")
	want(true, "the second")
	want(false, "an earlier pass")
	f.wait(0, FirstPass{"a", t0})
	want(false, "an earlier pass that is heard of late")
	f.pass("b")
	want(false, "another type")
	f.budget = BudgetOf(replacing(1, v1alpha1.DeadlineActionReplace), f.budget, f.now)
	f.pass("a")
	want(false, "a lower limit")
	f.pass("a")
	want(true, "its own type")
	f.wait(24*time.Hour - 2*time.Second)
	want(false, "nearly a day")
	want(true, "a day")
}

func TestAPassConfirmsTheNextFailures(t *testing.T) {
	f := newFleet(9)
	f.pass("a")
	if !f.replaces("a", failedTest("")) || f.replaces("a", failedTest("")) || !f.replaces("b", failedTest("")) {
		t.Fatalf("want one of each type: %+v", f.budget)
	}
	if !f.replaces("a", failedTest("good")) {
		t.Error("a failure that is the node's own waits")
	}
	if f.pass("a"); !f.replaces("a", failedTest("")) || f.replaces("b", failedTest("")) {
		t.Errorf("after a pass: %+v", f.budget)
	}
}

// The first release stored only the count.
func TestReplacementsThatAreOnlyCountedStayUsed(t *testing.T) {
	f := newFleet(3)
	f.budget = BudgetOf(replacing(3, v1alpha1.DeadlineActionReplace), &Budget{Limit: 3, Used: 3}, t0)
	if f.replaces("a", nil) {
		t.Fatal("the budget was not spent")
	}
	if f.pass("any"); !f.replaces("a", nil) || f.replaces("a", nil) {
		t.Errorf("want one back: %+v", f.budget)
	}
}
