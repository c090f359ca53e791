package gate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Limit is the reason why a rule may hold only some of its nodes in service. Package limiter has the numbers.
type Limit uint8

// The limits. Where two apply to a node, the later one does.
const (
	NoLimit Limit = iota
	// LimitUnproven is for requirements that no node has met, and so may be mistyped.
	LimitUnproven
	// LimitDaemonSets is for a check whose demands another team can change.
	LimitDaemonSets
	// LimitTest and LimitQuarantine are for holds that do not end by themselves.
	LimitTest
	LimitQuarantine
	// LimitEviction and LimitMaxHeld cover all of a rule's holds.
	LimitEviction
	LimitMaxHeld
)

// Name completes "... is reached".
func (l Limit) Name(rule *Rule) string {
	if l == LimitMaxHeld {
		return "maxHeld (" + rule.Spec.MaxHeld.String() + ")"
	}
	return "the default limit for " + map[Limit]string{
		LimitUnproven: "a rule that no node has met", LimitDaemonSets: "a daemonSets check", LimitTest: "a test",
		LimitQuarantine: "a quarantine", LimitEviction: "a NoExecute taint",
	}[l]
}

// Place is the limiter's answer to a node that asks for a place.
type Place uint8

// The answers. There is none until all nodes have been counted.
const (
	PlaceUndecided Place = iota
	PlaceGranted
	PlaceRefused
)

// requirementsDigest sums up what a rule asks of which nodes. It is stored, in status.provenRequirements.
func requirementsDigest(spec *v1alpha1.NodeReadinessRuleSpec) string {
	data, _ := json.Marshal(v1alpha1.NodeReadinessRuleSpec{ // The API's types always encode.
		NodeSelector: spec.NodeSelector, Conditions: spec.Conditions, Checks: spec.Checks,
		ConditionPolicy: cmp.Or(spec.ConditionPolicy, v1alpha1.ConditionPolicyAllOf),
	})
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:8])
}

// LacksMaxHeld says, of a status that the API server has returned, that it is from the SIGs CRD. Ours gives every
// rule a status that shows otherwise.
func LacksMaxHeld(status *v1alpha1.NodeReadinessRuleStatus) bool {
	return status.ProvenRequirements == nil && status.Nodes == nil
}

// Evicts says that the rule's taint ends the pods that do not tolerate it.
func (r *Rule) Evicts() bool { return r.Taint.Effect == corev1.TaintEffectNoExecute }

// limitOfAll returns the limit that covers every hold of the rule, if one does.
func (r *Rule) limitOfAll() Limit {
	switch {
	case r.Spec.MaxHeld != nil:
		return LimitMaxHeld
	case r.Evicts() && !r.Unlimited:
		return LimitEviction
	}
	return NoLimit
}

func limitOfCheck(check v1alpha1.Check) Limit {
	switch {
	case check.DaemonSets != nil:
		return LimitDaemonSets
	case check.Test != nil:
		return LimitTest
	}
	return NoLimit
}

func (f Finding) limited() bool { return f.limit != NoLimit }

// findLimit says under which limit the rule would hold a node in service.
func (d *decision) findLimit(r *ruling) {
	if r.Joining {
		return
	}
	r.Limit = r.Rule.limitOfAll()
	if r.Limit != NoLimit || r.Outcome != Fail {
		return
	}
	if r.failsWithout(Finding.limited) {
		r.failsFreely = r.Rule.Unlimited || r.Rule.Proven || d.facts.Proven != nil && d.facts.Proven(r.Rule)
		if r.failsFreely {
			return
		}
		r.Limit = LimitUnproven
		r.Unproven = true
	}
	if r.Rule.Unlimited {
		r.failsFreely = true
		return
	}
	for _, finding := range r.Unmet() {
		if finding.Outcome == Fail {
			r.Limit = max(r.Limit, finding.limit)
		}
	}
}

// mustAskToStay says that the cause for which the node was held without a place is gone, and that what is left
// needs one. An unknown result and a failed test release no node.
func (r *ruling) mustAskToStay() bool {
	onlyLimitedLeft := r.Limit > LimitUnproven && r.Limit < LimitEviction &&
		r.outcomeWith(Pass, Finding.limited) == Pass
	return r.entry.Exempt && onlyLimitedLeft && r.Rule.outcome(r.Findings) != Unknown && !r.testFailed()
}

// stateOfHold keeps a node that does not pass held, unless it must ask for a place and there is none.
func (d *decision) stateOfHold(r *ruling) State {
	if !r.mustAskToStay() {
		return StateHeld
	}
	if due, running := d.timer(r, r.Rule.Spec.ReleaseAfter); running {
		d.wakeAt(due)
		return StateHeld
	}
	switch d.facts.Places[r.Rule.UID] {
	case PlaceRefused:
		return StateWaiting
	case PlaceGranted:
		r.entry.Exempt = false
	case PlaceUndecided:
		r.AsksToStay = true
	}
	return StateHeld
}

// noteExemption says whether a hold takes a place. The record keeps that only where a limited cause may be left
// later. A hold that a limited check has had a part in keeps its place, so an adopted taint is never given up for it.
func (r *ruling) noteExemption() {
	unmetAndLimited := func(f Finding) bool { return f.limited() && f.Outcome != Pass }
	switch {
	case r.Joining || r.spent() || r.Limit >= LimitEviction:
		r.entry.Exempt = false
	case r.failsFreely && !(r.WasHeld && slices.ContainsFunc(r.Findings, unmetAndLimited)):
		r.Exempt = true
		r.entry.Exempt = r.Rule.Spec.Quarantine != nil || r.Quarantine.Active() ||
			slices.ContainsFunc(r.Findings, Finding.limited)
	}
	r.Exempt = r.Exempt || r.entry.Exempt
}
