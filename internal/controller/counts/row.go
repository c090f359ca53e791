package counts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Row is one rule's verdict about one node, as it is stored. Nodes that are alike share a row, so it never changes.
type Row struct {
	RowState
	// Statuses has the node's status for each of the rule's conditions; empty if it lacks one.
	Statuses   []corev1.ConditionStatus
	Unmet      []v1alpha1.Unmet
	SharedWith []string
	// FailedTests names the tests that have no attempt left.
	FailedTests []string
	Gauges      Gauges
}

// RowState is the part of a row that compares with ==.
type RowState struct {
	State                                     gate.State
	Selected, Held, Tainted, Joining, Overdue bool
	Unschedulable, Quarantined                bool
	WouldAdd, WouldLift                       bool
	Limit                                     gate.Limit
	Exempt, AwaitsTurn                        bool
	// Failing is also set for a node that is not held. NeverPassed is one that has not been in service yet.
	Failing, NeverPassed bool
	// HeldFor is set for a node that is held.
	HeldFor v1alpha1.HoldCause
	// Problem is the first of the checks' problems on this node, if there is one.
	Problem gate.Problem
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
func newRow(v *gate.Verdict, failure string, node activity) *Row {
	row := &Row{SharedWith: v.SharedWith, RowState: RowState{
		State: v.State, Selected: v.Selected, Held: v.Held, Tainted: v.Tainted, Joining: v.Phase.Joining(), Overdue: v.Overdue,
		Unschedulable: v.Unschedulable, WouldAdd: v.WouldAdd, WouldLift: v.WouldLift,
		Quarantined: v.Quarantine.Active(),
		Limit:       v.Limit, Exempt: v.Exempt, AwaitsTurn: v.AwaitsTurn(), Problem: problemOf(v),
		Failing: v.Failing(), NeverPassed: v.Phase.NeverPassed(),
		Unfinished: v.Rule.Deleting && v.State == gate.StateFrozen,
	}}
	if failure != "" {
		row.Held, row.Tainted, row.Exempt = v.WasHeld, v.WasTainted, v.WasExempt
		if v.Writes {
			row.FailureReason, row.FailureMessage, row.Unfinished = FailureReason(v), failure, v.Rule.Deleting
		}
	}
	if !row.Selected && !row.WouldLift && !row.Unfinished && !row.Failed() {
		return nil
	}
	row.noteFindings(v)
	row.Gauges = gaugesOf(v, node)
	return row
}

func (r *Row) noteFindings(v *gate.Verdict) {
	if r.Held {
		r.HeldFor, _ = v.HoldCause()
	}
	for _, test := range v.Tests {
		if test.State == gate.TestFailed {
			r.FailedTests = append(r.FailedTests, test.Check)
		}
	}
	for _, finding := range v.Findings {
		if finding.Kind == v1alpha1.RequirementCondition {
			r.Statuses = append(r.Statuses, finding.Status)
		}
	}
	for _, finding := range v.Unmet() {
		r.Unmet = append(r.Unmet, v1alpha1.Unmet{Kind: finding.Kind, Name: finding.Name, Reason: finding.Reason})
	}
}

// problemOf leaves out the nodes that nobody waits for.
func problemOf(v *gate.Verdict) gate.Problem {
	if v.Problem != nil {
		return *v.Problem
	}
	if v.State == gate.StateComplete || v.Unschedulable {
		return gate.Problem{}
	}
	for _, finding := range v.Findings {
		if finding.Problem != nil {
			problem := *finding.Problem
			problem.Check = finding.Name
			return problem
		}
	}
	return gate.Problem{}
}

// Failed says that the node cannot be written.
func (r *Row) Failed() bool { return r.FailureReason != "" }

func (r *Row) equal(other *Row) bool {
	return r.sameStatus(other) && (r == nil || r.Gauges.equal(&other.Gauges))
}

// sameStatus compares all that a rule's status is made from.
func (r *Row) sameStatus(other *Row) bool {
	if r == nil || other == nil {
		return r == other
	}
	return r.RowState == other.RowState && slices.Equal(r.Statuses, other.Statuses) &&
		slices.Equal(r.Unmet, other.Unmet) && slices.Equal(r.SharedWith, other.SharedWith) &&
		slices.Equal(r.FailedTests, other.FailedTests)
}
