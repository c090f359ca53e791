package tally

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Row is how one node stands with one rule. Nodes that stand alike share a row, so it never changes.
type Row struct {
	Standing
	// Statuses has the node's status for each of the rule's conditions; empty if it lacks one.
	Statuses   []corev1.ConditionStatus
	Unmet      []v1alpha1.Unmet
	SharedWith []string
}

// Standing is the part of a row that compares with ==. It describes the node as it
// is, which after a failed write is not as the plan wanted it.
type Standing struct {
	State                                     gate.State
	Selected, Held, Tainted, Joining, Overdue bool
	WouldAdd, WouldLift                       bool
	// Unfinished says that a deleted rule may still have something on the node.
	Unfinished bool
	// FailureReason and FailureMessage are set while the node cannot be written.
	FailureReason, FailureMessage string
}

// FailureReason says which part of a rule's work a failed write was.
func FailureReason(v *gate.Verdict) string {
	switch {
	case v.Tainted && !v.WasTainted:
		return v1alpha1.ReasonAddTaintError
	case !v.Tainted && v.WasTainted:
		return v1alpha1.ReasonRemoveTaintError
	}
	return v1alpha1.ReasonEvaluationError
}

// newRow returns nil if the rule has nothing more to do with the node.
func newRow(v *gate.Verdict, failure string) *Row {
	row := &Row{SharedWith: v.SharedWith, Standing: Standing{
		State: v.State, Selected: v.Selected, Held: v.Held, Tainted: v.Tainted, Joining: v.Joining, Overdue: v.Overdue,
		WouldAdd: v.WouldAdd, WouldLift: v.WouldLift, Unfinished: v.Rule.Deleting && v.State == gate.StateFrozen,
	}}
	if failure != "" {
		row.Held, row.Tainted = v.WasHeld, v.WasTainted
		if v.Writes {
			row.FailureReason, row.FailureMessage, row.Unfinished = FailureReason(v), failure, v.Rule.Deleting
		}
	}
	if !row.Selected && !row.WouldLift && !row.Unfinished && !row.Failed() {
		return nil
	}
	for _, finding := range v.Findings {
		if finding.Kind == v1alpha1.RequirementCondition {
			row.Statuses = append(row.Statuses, finding.Status)
		}
	}
	for _, finding := range v.Unmet() {
		row.Unmet = append(row.Unmet, v1alpha1.Unmet{Kind: finding.Kind, Name: finding.Name, Reason: finding.Reason})
	}
	return row
}

// Failed says that the node cannot be written.
func (r *Row) Failed() bool { return r.FailureReason != "" }

func (r *Row) equal(other *Row) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.Standing == other.Standing && slices.Equal(r.Statuses, other.Statuses) &&
		slices.Equal(r.Unmet, other.Unmet) && slices.Equal(r.SharedWith, other.SharedWith)
}

// Counts sums up a rule's rows.
type Counts struct {
	Matched, Held, Failed, Overdue, Waiting, Bypassed int
	// Unfinished counts the nodes that keep a deleted rule's finalizer in place.
	Unfinished int
	// HeldInService is the part of Held that maxHeld limits.
	HeldInService int
	// The rest is for dry run. WouldAddInService is a part of WouldAdd; WouldKeep counts
	// the nodes in service that have the taint and would keep it.
	WouldAdd, WouldAddInService, WouldKeep, WouldLift, LackCondition int

	// Blocked counts held nodes by unmet requirement, and Shared counts nodes by the other rule.
	Blocked map[Requirement]int
	Shared  map[string]int
}

// Requirement is one of a rule's conditions or checks.
type Requirement struct {
	Kind v1alpha1.RequirementKind
	Name string
}

// add counts a row in, or with a sign of -1 out.
func (c *Counts) add(row *Row, sign int) {
	if row == nil {
		return
	}
	count := func(counter *int, counts bool) {
		if counts {
			*counter += sign
		}
	}
	count(&c.Failed, row.Failed())
	count(&c.Unfinished, row.Unfinished)
	count(&c.WouldLift, row.WouldLift)
	if !row.Selected {
		return
	}
	c.Matched += sign
	count(&c.Held, row.Held)
	count(&c.HeldInService, row.Held && !row.Joining)
	count(&c.Overdue, row.Overdue)
	count(&c.Waiting, row.State == gate.StateWaiting)
	count(&c.Bypassed, row.State == gate.StateBypassed)
	count(&c.WouldAdd, row.WouldAdd)
	count(&c.WouldAddInService, row.WouldAdd && !row.Joining)
	count(&c.WouldKeep, row.State == gate.StateHeld && row.Tainted && !row.Joining)
	count(&c.LackCondition, slices.Contains(row.Statuses, ""))
	for _, other := range row.SharedWith {
		addTo(c.Shared, other, sign)
	}
	if row.Held {
		for _, unmet := range row.Unmet {
			addTo(c.Blocked, Requirement{unmet.Kind, unmet.Name}, sign)
		}
	}
}

func addTo[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}
