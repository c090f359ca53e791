package nodestate

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Freshness says how recent a node's passes are, under retest.every. It is empty for a node that has no such test,
// or whose tests are due or have failed.
type Freshness string

// The values.
const (
	InTime      Freshness = "InTime"
	OverdueBusy Freshness = "OverdueBusy"
	// OverdueUnknown is for a reader who cannot see whether the node is idle.
	OverdueUnknown Freshness = "Overdue"
	OverdueIdle    Freshness = "OverdueIdle"
	NeverTested    Freshness = "NeverTested"
)

// AllFreshness has the values from the best to the worst. A node has the worst of its tests'.
var AllFreshness = []Freshness{InTime, OverdueBusy, OverdueUnknown, OverdueIdle, NeverTested}

// Words completes "3 nodes ...".
func (f Freshness) Words() string {
	return map[Freshness]string{
		InTime: "tested in time", OverdueBusy: "overdue because busy", OverdueUnknown: "overdue",
		OverdueIdle: "overdue though idle", NeverTested: "never tested",
	}[f]
}

func (f Freshness) worst(other Freshness) Freshness {
	if slices.Index(AllFreshness, other) > slices.Index(AllFreshness, f) {
		return other
	}
	return f
}

// FreshnessOf is about one test.
func FreshnessOf(rules *cluster.Rules, rule *gate.Rule, test *gate.TestStatus) Freshness {
	switch retest := test.Retest; {
	case retest == nil:
		return ""
	case retest.LastPass.IsZero():
		return NeverTested
	case !retest.Overdue:
		return InTime
	case test.Work != "":
		return OverdueBusy
	case rules.Unread(rule, test.Check):
		return OverdueUnknown
	}
	return OverdueIdle
}

func (r *Rule) noteRetests(rules *cluster.Rules) {
	for i := range r.Verdict.Tests {
		test := &r.Verdict.Tests[i]
		r.Freshness = r.Freshness.worst(FreshnessOf(rules, r.Verdict.Rule, test))
		if test.Retest != nil && test.Retest.Overdue && test.Work != "" {
			r.RetestAwaits = test.Work
		}
	}
}
