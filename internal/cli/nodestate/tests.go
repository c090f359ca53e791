package nodestate

import (
	"cmp"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Tests sums up a node's tests. It is empty if its rules have none.
type Tests string

// The values.
const (
	TestsFailed Tests = "Failed"
	// TestsDue is a test whose result is still to come.
	TestsDue Tests = "Due"
	// TestsUntested is a test that has not run on the node, and need not.
	TestsUntested Tests = "Untested"
	TestsPassed   Tests = "Passed"
)

// AllTests has the values from the best to the worst. A node has the worst of its tests'.
var AllTests = []Tests{TestsPassed, TestsUntested, TestsDue, TestsFailed}

func (t Tests) worst(other Tests) Tests {
	if slices.Index(AllTests, other) > slices.Index(AllTests, t) {
		return other
	}
	return t
}

func testsOf(v *gate.Verdict) (sum Tests) {
	settled := map[gate.TestState]Tests{
		gate.TestPassed: TestsPassed, gate.TestNotDue: TestsUntested, gate.TestFailed: TestsFailed,
	}
	for _, test := range v.Tests {
		sum = sum.worst(cmp.Or(settled[test.State], TestsDue))
	}
	return sum
}

// AwaitsTurn is the verdict's answer, for a program in which holdAfter always starts now.
func AwaitsTurn(v *gate.Verdict) bool {
	return v.AwaitsTurn() || v.State == gate.StateGrace && v.OnlyAwaitsTest()
}

// AwaitsTurn says that the node stays in service until it can be tested.
func (r Rule) AwaitsTurn() bool { return r.Status == Released && AwaitsTurn(r.Verdict) }

// TestWork names the pods for which a test that is due waits.
func TestWork(v *gate.Verdict) string {
	for _, test := range v.Tests {
		if test.State.Due() && test.Work != "" {
			return test.Work
		}
	}
	return ""
}

func (r *Rule) whyNotItsTurn() string {
	if work := TestWork(r.Verdict); work != "" {
		return "a test is due, and waits for the node's work to end: " + work
	}
	return "a test is due, and waits for its turn under " + r.Verdict.Limit.Name(r.Verdict.Rule)
}

// PartnerTest returns the test in pairs for which a node that has passed stays held, or nil.
func PartnerTest(v *gate.Verdict) *gate.TestStatus {
	if i := slices.IndexFunc(v.Tests, func(test gate.TestStatus) bool { return !test.StaysUntil.IsZero() }); i >= 0 {
		return &v.Tests[i]
	}
	return nil
}
