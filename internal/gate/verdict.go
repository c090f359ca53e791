package gate

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// State is where a node stands with a rule.
type State string

// The states in which the rule holds the node.
const (
	// StateHeld is a node that does not pass.
	StateHeld State = "Held"
	// StateSettling is a node that passes, but not yet for releaseAfter, or that another needs as a partner.
	StateSettling State = "Settling"
)

// The states in which it does not.
const (
	// StateReleased is a node that passes.
	StateReleased State = "Released"
	// StateComplete is a node whose bootstrap is over, whether or not it passes now.
	StateComplete State = "Complete"
	// StateGrace is a node in service that fails, but not yet for holdAfter or the time of a restart.
	StateGrace State = "Grace"
	// StateWaiting is a node in service that fails while its limit has no room.
	StateWaiting State = "Waiting"
	// StateBusy is a node that lacks only a test, and whose work the taint would evict.
	StateBusy State = "Busy"
	// StateSpared is a node in service about which a fact is unknown.
	StateSpared State = "Spared"
	// StateWaived is a node that the deadline released, and that has not passed since.
	StateWaived State = "Waived"
	// StateBypassed is a node under its own or the rule's bypass.
	StateBypassed State = "Bypassed"
	// StateUnselected is a node that the rule has stopped selecting.
	StateUnselected State = "Unselected"
	// StateLeaving is a node whose rule is deleted.
	StateLeaving State = "Leaving"
)

// StateFrozen is a node whose rule leaves its taint as it is: the rule is invalid,
// or its deletion is not confirmed yet.
const StateFrozen State = "Frozen"

// Verdict is one rule's view of one node.
type Verdict struct {
	Rule     *Rule
	Selected bool
	// Postponed says that what the rule has found is not stored, as Facts.Postponed asked.
	Postponed bool
	// Unschedulable says that the node takes no pods, whatever the rules do.
	Unschedulable bool
	// State is, for a dry-run rule, what enforcing would give once the timers had run.
	State State
	// Outcome and Findings are set for a selected node, unless the rule is deleted.
	// Findings has the conditions and then the checks, in the rule's order.
	Outcome  Outcome
	Findings []Finding
	// Tests has the rule's test checks, in its order.
	Tests []TestStatus

	// WasHeld and WasTainted describe the node as given; Held and Tainted, after the plan.
	// A node can be tainted by another rule without being held by this one.
	WasHeld, Held       bool
	WasTainted, Tainted bool
	HeldSince           time.Time
	Overdue             bool
	// Phase is the node's as it is judged, before a pass.
	Phase   record.Phase
	Startup Startup
	// Limit is the one under which the rule holds, or would hold, a node in service. Exempt says that the hold takes
	// no place, and WasExempt that the record says so. AsksToStay says that from now on it needs one.
	Limit                         Limit
	Exempt, WasExempt, AsksToStay bool
	// Yields says that the hold ends if the limiter wants its place for another node.
	Yields bool
	// Meets says that the node meets all requirements, which proves that they are not mistyped. Unproven says
	// that the verdict would be another with that proof.
	Meets, Unproven bool
	// CountsFailure says that the plan puts a failure or a quarantine on record.
	CountsFailure bool
	// Quarantine, while it is active, makes the outcome Fail whatever the findings are.
	Quarantine record.Quarantine
	// Repair is zero unless the rule has a repair, and holds the node.
	Repair RepairStatus
	// Problem is for the caller to set, if something outside the decision is wrong with this node.
	Problem *Problem
	// Due is when the state ends by time alone: a timer, the deadline or the bypass.
	Due time.Time

	// WouldAdd and WouldLift are what enforcing a dry-run rule would do to the taint.
	WouldAdd, WouldLift bool
	// SharedWith names the other enforcing rules that give this node the same taint.
	SharedWith []string
	// Writes says that the plan changes the node on this rule's behalf.
	Writes bool
	// Completes says that the plan marks the bootstrap complete. BootstrapStart is
	// then when it began, or zero for a node in service that was never held.
	Completes      bool
	BootstrapStart time.Time
}

// VerdictOf returns a rule's verdict among those of a plan, or nil.
func VerdictOf(verdicts []Verdict, rule types.UID) *Verdict {
	for i := range verdicts {
		if verdicts[i].Rule.UID == rule {
			return &verdicts[i]
		}
	}
	return nil
}

// Unmet returns the requirements that keep the node from passing. A quarantine comes first. The slice must not
// be changed.
func (v *Verdict) Unmet() []Finding {
	if v.Outcome == Pass || len(v.Findings) == 0 {
		return nil
	}
	findings, conditions := v.Findings, len(v.Rule.Spec.Conditions)
	anyOf := v.Rule.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf
	if anyOf && combine(findings[:conditions], Pass, Fail) == Pass {
		findings = findings[conditions:]
	}
	passes := func(finding Finding) bool { return finding.Outcome == Pass }
	if !v.Quarantine.Active() && len(findings) > 0 && !slices.ContainsFunc(findings, passes) {
		return slices.Clip(findings)
	}
	var unmet []Finding
	if v.Quarantine.Active() {
		unmet = append(unmet, quarantineFinding(v.Quarantine))
	}
	for _, finding := range findings {
		if !passes(finding) {
			unmet = append(unmet, finding)
		}
	}
	return unmet
}

// Why says in a few words what led to the state.
func (v *Verdict) Why() string {
	switch v.State {
	case StateReleased:
		return "all requirements are met"
	case StateSettling:
		if v.Due.Equal(v.StaysAsPartnerUntil()) {
			return "all requirements are met, and another node needs this one as a partner, at most until " + text.Moment(v.Due)
		}
		return "all requirements are met, and must stay met until " + text.Moment(v.Due)
	case StateComplete:
		if v.Outcome == Pass {
			return "all requirements are met, and the bootstrap is complete"
		}
		return "the bootstrap is complete"
	case StateBypassed:
		if v.Due.Equal(v.Rule.Bypass.Until) {
			return "bypassed until " + text.Moment(v.Due) + v.Rule.Bypass.Asked
		}
		return "bypassed until " + text.Moment(v.Due)
	case StateUnselected:
		return "the rule no longer selects the node"
	case StateLeaving:
		return whyDeleted
	case StateFrozen:
		return "the rule is not enforced, so its taint stays as it is"
	}
	return v.lacks()
}

// lacks says what stands between the node and its release.
func (v *Verdict) lacks() string {
	if v.Outcome == Pass {
		return "the node has not passed for releaseAfter yet"
	}
	var reasons []string
	for _, finding := range v.Unmet() {
		reasons = append(reasons, finding.String())
	}
	return strings.Join(reasons, "; ")
}

const (
	whyDeleted = "the rule was deleted"
	whyWaived  = "the deadline has passed, and its action is Release"
)

// WhyLifted says why the rule gives up its taint.
func (v *Verdict) WhyLifted() string {
	switch {
	case v.Rule.Spec.DryRun && !v.Rule.Deleting:
		return "the rule is a dry run"
	case v.State == StateWaived:
		return whyWaived
	case v.State == StateWaiting:
		return v.Limit.Name(v.Rule) + " is reached; " + v.Why()
	}
	return v.Why()
}

// TakesPlace says that the rule holds a node in service, and that this counts against its limit.
func (v *Verdict) TakesPlace() bool {
	return v.Held && !v.Phase.Joining() && !v.Exempt && !v.Rule.holdsAll()
}

// AsksForPlace says that the rule would hold the node, or go on doing so, only with a place under its limit.
func (v *Verdict) AsksForPlace() bool { return v.State == StateWaiting || v.AsksToStay }

// OnlyAwaitsTest says that the node is not failing: it lacks only tests that are due, and has not failed them before.
func (v *Verdict) OnlyAwaitsTest() bool {
	unmet := v.Unmet()
	return len(unmet) > 0 && !slices.ContainsFunc(unmet, func(f Finding) bool { return f.Excuse != ExcuseTestDue || f.suspect })
}

// AwaitsTurn says that the node only awaits a test, and is not tainted for it yet.
func (v *Verdict) AwaitsTurn() bool {
	return (v.State == StateWaiting || v.State == StateBusy) && v.OnlyAwaitsTest()
}

// Failing says that the node fails, held or not, and does not just await a test.
func (v *Verdict) Failing() bool { return v.Outcome == Fail && !v.OnlyAwaitsTest() }

// FirstPass says that a node passes for the first time since it was created.
func (v *Verdict) FirstPass() bool {
	return v.Phase.NeverPassed() && v.Startup.Ends && v.Outcome == Pass
}

// String names the requirement and says what was seen.
func (f Finding) String() string {
	if f.Kind == v1alpha1.RequirementQuarantine {
		return f.Name + ": " + f.Reason
	}
	return strings.ToLower(string(f.Kind)) + " " + f.Name + ": " + f.Reason
}
