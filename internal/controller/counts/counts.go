package counts

import (
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/limiter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Counts sums up a rule's rows.
type Counts struct {
	Matched, Held, Failed, Overdue, Bypassed, Quarantined int
	// Unfinished counts the nodes that keep a deleted rule's finalizer in place.
	Unfinished int
	// Usage is that of the limit. Waiting counts the schedulable nodes that it leaves untainted, and Spared those
	// of them that fail, as they lack more than a test.
	Usage   limiter.Usage
	Waiting map[gate.Limit]int
	Spared  int
	// Fleet decides whether repairs are paused.
	Fleet task.Fleet
	// Problems counts the nodes on which a check cannot pass.
	Problems map[gate.Problem]int
	DryRun   DryRun

	// Blocked counts held nodes by unmet requirement, and Shared counts nodes by the other rule.
	Blocked map[Requirement]int
	Shared  map[string]int
	// HeldFor counts each held node once, and FailedTests counts nodes by check.
	HeldFor     map[v1alpha1.HoldCause]int
	FailedTests map[string]int
	Gauges      GaugeCounts
}

// DryRun counts what enforcing a rule would do, were there no limit.
type DryRun struct {
	Add, Lift, LackCondition int
	// Claims has the part of Add that needs a place. Kept counts the nodes that have the taint and would take one.
	Claims map[limiter.Claim]int
	Kept   limiter.Count
}

// Requirement is one of a rule's conditions or checks.
type Requirement struct {
	Kind v1alpha1.RequirementKind
	Name string
}

// Requirements returns a rule's conditions and then its checks. A rule that was stored under a laxer schema may
// name a condition twice, and it is listed once.
func Requirements(rule *gate.Rule) []Requirement {
	var all []Requirement
	for _, want := range rule.Spec.Conditions {
		if condition := (Requirement{v1alpha1.RequirementCondition, want.Type}); !slices.Contains(all, condition) {
			all = append(all, condition)
		}
	}
	for _, check := range rule.Spec.Checks {
		all = append(all, Requirement{v1alpha1.RequirementCheck, check.Name})
	}
	return all
}

func newCounts() Counts {
	return Counts{
		Blocked: map[Requirement]int{}, Shared: map[string]int{}, Waiting: map[gate.Limit]int{},
		HeldFor: map[v1alpha1.HoldCause]int{}, FailedTests: map[string]int{}, Gauges: newGaugeCounts(),
		Problems: map[gate.Problem]int{}, DryRun: DryRun{Claims: map[limiter.Claim]int{}},
	}
}

func (c Counts) clone() Counts {
	c.Blocked = maps.Clone(c.Blocked)
	c.HeldFor = maps.Clone(c.HeldFor)
	c.FailedTests = maps.Clone(c.FailedTests)
	c.Gauges = c.Gauges.clone()
	c.Shared = maps.Clone(c.Shared)
	c.Waiting = maps.Clone(c.Waiting)
	c.Problems = maps.Clone(c.Problems)
	c.DryRun.Claims = maps.Clone(c.DryRun.Claims)
	return c
}

// add counts a row in, or with a sign of -1 out.
func (c *Counts) add(row *Row, sign int) {
	if row == nil {
		return
	}
	when := func(counts bool) int {
		if counts {
			return sign
		}
		return 0
	}
	c.Failed += when(row.Failed())
	c.Unfinished += when(row.Unfinished)
	c.DryRun.Lift += when(row.WouldLift)
	if !row.Selected {
		return
	}
	c.Matched += sign
	c.Gauges.add(&row.Gauges, sign)
	c.Held += when(row.Held)
	c.Overdue += when(row.Overdue)
	c.Fleet.Nodes += when(!row.NeverPassed)
	c.Fleet.Failing += when(!row.NeverPassed && row.Failing)
	c.Quarantined += when(row.Quarantined)
	if row.State == gate.StateWaiting && !row.Unschedulable {
		addTo(c.Waiting, row.Limit, sign)
		c.Spared += when(!row.AwaitsTurn)
	}
	if row.Problem.Reason != "" {
		addTo(c.Problems, row.Problem, sign)
	}
	c.Bypassed += when(row.State == gate.StateBypassed)
	c.DryRun.Add += when(row.WouldAdd)
	c.DryRun.LackCondition += when(slices.Contains(row.Statuses, ""))
	if !row.Joining {
		c.Usage.InService += sign
		c.Usage.Held.Add(row.Unschedulable, when(row.Held && !row.Exempt))
		c.DryRun.Kept.Add(row.Unschedulable, when(row.State == gate.StateHeld && row.Tainted && !row.Exempt))
		if row.WouldAdd && row.Limit != gate.NoLimit {
			addTo(c.DryRun.Claims, limiter.Claim{Limit: row.Limit, Unschedulable: row.Unschedulable}, sign)
		}
	}
	c.addCauses(row, sign, when(row.Held))
}

// addCauses takes a held of 0 for a node that is not held, and else the sign.
func (c *Counts) addCauses(row *Row, sign, held int) {
	addTo(c.HeldFor, row.HeldFor, held)
	for _, check := range row.FailedTests {
		addTo(c.FailedTests, check, sign)
	}
	for _, other := range row.SharedWith {
		addTo(c.Shared, other, sign)
	}
	for _, unmet := range row.Unmet {
		addTo(c.Blocked, Requirement{unmet.Kind, unmet.Name}, held)
	}
}

func addTo[K comparable](counts map[K]int, key K, n int) {
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
}
