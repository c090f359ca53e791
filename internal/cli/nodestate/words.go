package nodestate

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Describe names a requirement and says what was seen.
func Describe(unmet v1alpha1.Unmet) string {
	seen := gate.Observation{Reason: unmet.Reason}
	return gate.Finding{Kind: unmet.Kind, Name: unmet.Name, Observation: seen}.String()
}

// requestLimit bounds the reason for a replacement, which anyone who may write the node's status can set.
const requestLimit = 512

func whyUnschedulable(node *corev1.Node) string {
	if why := gate.WhyUnschedulable(node); why != "" {
		return "the node " + why
	}
	return ""
}

// WhyReplaced is empty unless the node has the condition that requests its replacement.
func WhyReplaced(node *corev1.Node) string {
	for _, c := range node.Status.Conditions {
		if c.Type == v1alpha1.NodeConditionReplacementRequested && c.Status == corev1.ConditionTrue {
			return text.Plain(cmp.Or(c.Message, c.Reason, "no reason is given"), requestLimit)
		}
	}
	return ""
}

// ReplacementPaused returns the controller's message while a rule has used up its maxReplacements.
func ReplacementPaused(rule *v1alpha1.NodeReadinessRule) string {
	paused := meta.FindStatusCondition(rule.Status.Conditions, v1alpha1.ConditionReplacementPaused)
	if paused == nil || paused.Status != metav1.ConditionTrue {
		return ""
	}
	return paused.Message
}

// Reason is the first thing to know about a node, and empty if all is well.
func (n *Node) Reason() string {
	switch {
	case n.State == Unclaimed:
		return "no rule claims the taint " + n.UnclaimedTaints[0]
	case len(n.Rules) == 0:
		return ""
	}
	return n.Rules[0].Reason()
}

// Reason is the first unmet requirement, or what else explains the state. It never
// says when a timer ends: only the controller knows when it began.
func (r *Rule) Reason() string {
	switch {
	case r.Verdict == nil:
		return "the rule was deleted"
	case r.State == gate.StateSettling:
		wait := text.Duration(r.Verdict.Rule.Spec.ReleaseAfter.Duration)
		return "passes, and must do so for " + wait + " (releaseAfter)"
	case r.State == gate.StateFrozen && r.Verdict.Rule.Invalid == nil:
		return "the rule is in dry run, and leaves its taint as it is"
	case r.State == LiftPending && r.Verdict.State == gate.StateWaived:
		return "the deadline has passed, and its action is Release"
	case r.State == LiftPending || r.State == gate.StateBypassed || r.State == gate.StateFrozen:
		return r.Verdict.Why()
	case len(r.Unmet) > 0:
		return Describe(r.Unmet[0])
	}
	return ""
}

// Meaning says what a state means for the nodes that are in it under a rule.
func Meaning(state gate.State, spec *v1alpha1.NodeReadinessRuleSpec) string {
	switch state {
	case gate.StateSettling:
		return fmt.Sprintf("passing, and held until the controller has seen that for %s (releaseAfter)",
			text.Duration(spec.ReleaseAfter.Duration))
	case gate.StateGrace:
		meaning := fmt.Sprintf("failing, and not tainted until the controller has seen that for %s (holdAfter)",
			text.Duration(spec.HoldAfter.Duration))
		if spec.MaxHeld != nil {
			meaning += " and maxHeld (" + spec.MaxHeld.String() + ") has room"
		}
		return meaning
	case gate.StateWaiting:
		return "failing, and not tainted until the controller finds room under maxHeld (" + spec.MaxHeld.String() + ")"
	}
	return meanings[state]
}

var meanings = map[gate.State]string{
	TaintPending:         "failing, and the controller has yet to add the taint",
	LiftPending:          "due for release, and the controller has yet to lift the taint",
	ReplacementRequested: "overdue, and the controller has asked for a replacement",
	Quarantined:          "held until a recheck, after failing too often",
	gate.StateFrozen:     "tainted, and left so while the rule is not enforced",
	gate.StateSpared:     "in service, and not tainted while a requirement is unknown",
	gate.StateWaived:     "released by the deadline, and not tainted again before a pass",
	gate.StateBypassed:   "not tainted while a bypass lasts",
}

// Summary gives a rule's mode and taint.
func Summary(rule *gate.Rule) string {
	parts := []string{string(rule.Spec.EnforcementMode), rule.Taint.String()}
	if rule.Spec.DryRun {
		parts = append(parts, "dry run")
	}
	if rule.Deleting {
		parts = append(parts, "being deleted")
	}
	return strings.Join(parts, ", ")
}
