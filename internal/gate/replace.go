package gate

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Replacement says whether a rule needs a new node in place of this one.
type Replacement int

// The answers. Package task weighs all else: the time to pass, whose fault it is, vetoes and the budget.
const (
	// ReplacementNone takes back a request.
	ReplacementNone Replacement = iota
	// ReplacementKept leaves a request standing, but is no ground for a new one: the node may not be at fault.
	ReplacementKept
	// ReplacementWanted is an overdue node that has failed since it was created.
	ReplacementWanted
)

// Replaces says that the rule asks for new nodes in place of bad ones.
func (r *Rule) Replaces() bool { return r.Enforcing() && r.deadlineReplaces() }

func (r *Rule) deadlineReplaces() bool {
	return r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
}

// Replaceable says that the rule would have the node replaced if it failed past the deadline.
func (v *Verdict) Replaceable() bool {
	return v.Rule.Replaces() && v.Held && v.Phase == record.PhaseNew
}

// Replacement returns the rule's answer.
func (v *Verdict) Replacement() Replacement {
	switch {
	case !v.Replaceable() || !v.Overdue || v.Outcome == Pass:
		return ReplacementNone
	case !v.FailsDespite(ExcuseTestDue, ExcuseRebooted):
		return ReplacementKept
	}
	return ReplacementWanted
}

// FailsDespite says that the node would still fail if all that has one of these excuses were unknown.
func (v *Verdict) FailsDespite(excuses ...Excuse) bool {
	return v.failsWithout(func(finding Finding) bool { return slices.Contains(excuses, finding.Excuse) })
}

// FailsBesideTests says that the node surely fails a requirement that is no test.
func (v *Verdict) FailsBesideTests() bool {
	return v.failsWithout(func(finding Finding) bool { return finding.Test != nil || finding.Excuse == ExcuseRebooted })
}

// overdueByTest says that no time would help a node that is to be replaced: a test has failed for good.
func (r *ruling) overdueByTest() bool { return r.Rule.Replaces() && r.testFailed() }
