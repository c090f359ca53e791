package gate

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Answer says whether a rule needs a node rebooted or replaced.
type Answer int

// The answers. Package task weighs all else: whose fault it is, work, vetoes and the budget.
const (
	// RequestNone takes back a request.
	RequestNone Answer = iota
	// RequestKept leaves a request standing, but is no ground for a new one: the node may not be at fault.
	RequestKept
	// RequestWanted is a node that is overdue and has failed since it was created, or whose step of repair is due.
	RequestWanted
)

// MakesRequests says that the rule asks for bad nodes to be rebooted or replaced.
func (r *Rule) MakesRequests() bool {
	return r.Enforcing() && (r.deadlineReplaces() || r.Spec.Repair != nil)
}

// Replaces says that the rule asks for new nodes in place of bad ones.
func (r *Rule) Replaces() bool {
	repair := r.Spec.Repair
	return r.MakesRequests() && (repair == nil || slices.Contains(repair.Steps, v1alpha1.RepairReplace))
}

// RequestsWaitFor says when a node is idle enough for a request.
func (r *Rule) RequestsWaitFor() v1alpha1.WaitFor {
	if r.Spec.Repair == nil {
		return v1alpha1.WaitForEmptyNode
	}
	return r.Spec.Repair.WaitFor
}

func (r *Rule) deadlineReplaces() bool {
	return r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
}

// Replaceable says that the rule would have the node replaced if it failed past the deadline.
func (v *Verdict) Replaceable() bool {
	return v.Rule.Enforcing() && v.Rule.deadlineReplaces() && v.Held && v.Phase == record.PhaseNew
}

// Request returns what the rule would ask for next, and its answer.
func (v *Verdict) Request() (v1alpha1.TaskAction, Answer) {
	repair := v.Repair
	switch {
	case repair.State == RepairWanted, repair.Requested && repair.Definite:
		return repair.Action, RequestWanted
	case repair.Requested:
		return repair.Action, RequestKept
	case v.Rule.Spec.Repair != nil:
		return repair.Action, RequestNone
	case !v.Replaceable() || !v.Overdue || v.Outcome == Pass:
		return v1alpha1.TaskActionReplace, RequestNone
	case !v.FailsDespite(ExcuseTestDue, ExcuseRebooted):
		return v1alpha1.TaskActionReplace, RequestKept
	}
	return v1alpha1.TaskActionReplace, RequestWanted
}

// Wants says that the rule has a ground to ask for an action.
func (v *Verdict) Wants(action v1alpha1.TaskAction) bool {
	next, answer := v.Request()
	return next == action && answer == RequestWanted
}

// Accepts says that the rule would leave a request for an action standing.
func (v *Verdict) Accepts(action v1alpha1.TaskAction) bool {
	next, answer := v.Request()
	return next == action && answer != RequestNone
}

// FailsDespite says that the node would still fail if all that has one of these excuses were unknown.
func (v *Verdict) FailsDespite(excuses ...Excuse) bool {
	return v.failsWithout(func(finding Finding) bool { return slices.Contains(excuses, finding.Excuse) })
}

// FailsBesideTests says that the node surely fails a requirement that is no test.
func (v *Verdict) FailsBesideTests() bool {
	if v.Rule.Spec.Repair != nil {
		return v.Repair.BesideTests
	}
	return v.failsWithout(func(f Finding) bool { return f.Test != nil || f.Excuse == ExcuseRebooted })
}

// overdueByTest says that no time would help a node that is to be replaced: a test has failed for good.
func (r *ruling) overdueByTest() bool {
	return r.Rule.Enforcing() && r.Rule.deadlineReplaces() && r.testFailed()
}
