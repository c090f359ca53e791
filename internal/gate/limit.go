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

// HasPairs says that one of the rule's tests runs on two nodes at once.
func (r *Rule) HasPairs() bool {
	return slices.ContainsFunc(r.Spec.Checks, func(c v1alpha1.Check) bool { return c.Test != nil && c.Test.Pair != nil })
}

// Evicts says that the rule's taint ends the pods that do not tolerate it.
func (r *Rule) Evicts() bool { return r.Taint.Effect == corev1.TaintEffectNoExecute }

// holdsAll says that maxHeld can never be reached. Such holds need no places, and so wait for no count of the nodes.
func (r *Rule) holdsAll() bool { return r.Spec.MaxHeld != nil && r.Spec.MaxHeld.StrVal == "100%" }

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
	if r.Phase.Joining() {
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
