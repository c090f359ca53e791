package nodestate

import (
	"cmp"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Cause is the reason in words that other nodes can share: it names no pod, and no moment of this node's.
func (r *Rule) Cause() string {
	return r.describe(func(finding gate.Finding) string {
		if finding.Kind == v1alpha1.RequirementQuarantine {
			return "in quarantine after failing too often, until a recheck"
		}
		finding.Reason = cmp.Or(finding.Cause, finding.Reason)
		return finding.String()
	})
}

// describe gives the first unmet requirement, and then what else explains the status.
func (r *Rule) describe(words func(gate.Finding) string) string {
	var parts []string
	explains := r.Status == Held || r.Status == Failing
	if len(r.Unmet) > 0 && explains && r.State != LiftPending {
		parts = append(parts, words(r.Verdict.Unmet()[0]))
	}
	if note := r.Note(); note != "" {
		parts = append(parts, note)
	}
	return strings.Join(parts, "; ")
}

// Note is what explains the status, apart from the unmet requirements. It never says when a timer ends: only the
// controller knows when it began.
func (r *Rule) Note() string {
	switch r.Status {
	case Held:
		if r.Repair != nil {
			return strings.TrimPrefix(r.whyTainted()+"; "+r.Repair.words(), "; ")
		}
		return r.whyTainted()
	case Failing:
		return "not tainted" + r.whyNotTainted()
	case Unknown:
		return "not tainted, but this command could not read what the rule checks"
	case Released:
		return r.whyReleased()
	}
	return ""
}

func (r *Rule) whyTainted() string {
	switch r.State {
	case LiftPending:
		return "the controller has not removed the taint yet, although " + r.whyDueForRelease()
	case gate.StateSettling:
		if test := PartnerTest(r.Verdict); test != nil {
			return "the node passes, and stays held while another may need it as a partner for test " + test.Check
		}
		return "the node passes, and must keep passing for " +
			text.Duration(r.Verdict.Rule.Spec.ReleaseAfter.Duration) + " (releaseAfter)"
	case gate.StateFrozen:
		return "the rule is invalid, so its taint stays"
	case Overdue:
		return "overdue (past the deadline)"
	case ReplacementRequested:
		return "overdue, and the controller has asked for a replacement"
	}
	return ""
}

func (r *Rule) whyDueForRelease() string {
	switch {
	case r.Verdict == nil:
		return "the rule was deleted"
	case r.Verdict.State == gate.StateBypassed && !r.Verdict.Rule.Spec.DryRun:
		return "the node is " + r.Verdict.Why()
	}
	return r.Verdict.WhyLifted()
}

// whyNotTainted completes "not tainted".
func (r *Rule) whyNotTainted() string {
	limit := r.Verdict.Limit.Name(r.Verdict.Rule)
	switch r.State {
	case gate.StateGrace:
		why := " until it has failed for " + text.Duration(gate.RestartTime) + " (this may be a restart)"
		if holdAfter := r.Verdict.Rule.Spec.HoldAfter; holdAfter != nil {
			why = " until it has failed for " + text.Duration(holdAfter.Duration) + " (holdAfter)"
		}
		if r.Verdict.Limit != gate.NoLimit {
			why += " and " + limit + " allows it"
		}
		return why
	case gate.StateWaiting:
		if r.Limited {
			return ": " + limit + " is reached"
		}
		return " until the controller finds that " + limit + " allows it"
	case gate.StateBusy:
		return ": the taint would evict the node's work, so the test waits until that has ended"
	case gate.StateSpared:
		return ": the node is in service, and the result is unknown"
	case gate.StateWaived:
		return ": the deadline has passed, and its action is Release"
	case gate.StateBypassed:
		return ": " + r.Verdict.Why()
	case DryRun:
		return ": the rule is a dry run"
	}
	return ": the controller has not added the taint yet"
}

func (r *Rule) whyReleased() string {
	if r.AwaitsTurn() {
		return r.whyNotItsTurn()
	}
	switch r.State {
	case gate.StateBypassed:
		return r.Verdict.Why()
	case gate.StateFrozen:
		return "the rule is invalid, so it taints no node"
	}
	if r.RetestAwaits != "" {
		return "a retest is due, and waits for the node's work to end: " + r.RetestAwaits
	}
	return ""
}
