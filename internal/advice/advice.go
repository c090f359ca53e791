// Package advice finds what is unwise in a valid rule. The webhook, the plugin's plan
// command and the Helm hook share it. It reads only API types, to keep the hook small.
package advice

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Warnings lists the risks of a spec, each with its fix.
func Warnings(spec *v1alpha1.NodeReadinessRuleSpec) []string {
	if spec.MaxHeld != nil {
		return nil
	}
	var warnings []string
	if spec.Taint.Effect == corev1.TaintEffectNoExecute {
		warnings = append(warnings, "NoExecute evicts running pods at once: set spec.maxHeld, "+
			"so that a wrong rule or a broken agent cannot drain every selected node")
	}
	if spec.Quarantine != nil {
		warnings = append(warnings, "a quarantine lasts until a recheck: set spec.maxHeld, "+
			"so that one outage of an agent cannot keep every selected node tainted")
	}
	open := slices.ContainsFunc(spec.Checks, func(check v1alpha1.Check) bool { return check.DaemonSets != nil })
	if open && spec.EnforcementMode == v1alpha1.EnforcementModeContinuous {
		warnings = append(warnings, "anyone who can label a DaemonSet can make a daemonSets check fail: "+
			"set spec.maxHeld, so that one broken DaemonSet cannot taint every selected node")
	}
	return warnings
}

// Clash is two rules with the same taint, on selectors that some node could match at once.
type Clash struct {
	Other *v1alpha1.NodeReadinessRule
	// OtherEnforces says that the other rule adds and removes taints.
	OtherEnforces bool
	// Refused says that both do. Otherwise the clash is only worth a warning.
	Refused bool
}

// Clashes compares a rule with others, apart from the one that has its name.
func Clashes(rule *v1alpha1.NodeReadinessRule, others []v1alpha1.NodeReadinessRule) []Clash {
	var clashes []Clash
	for i := range others {
		other := &others[i]
		sameTaint := other.Spec.Taint.Key == rule.Spec.Taint.Key && other.Spec.Taint.Effect == rule.Spec.Taint.Effect
		if other.Name != rule.Name && sameTaint && overlap(rule.Spec.NodeSelector, other.Spec.NodeSelector) {
			clashes = append(clashes, Clash{other, enforces(other), enforces(other) && enforces(rule)})
		}
	}
	return clashes
}

func enforces(rule *v1alpha1.NodeReadinessRule) bool {
	return !rule.Spec.DryRun && rule.DeletionTimestamp == nil
}

// Message says what clashes, and what follows from it.
func (c Clash) Message() string {
	// The Helm hook of earlier releases reads the name from the start of this, in a rollback.
	clash := fmt.Sprintf("rule %q has the same taint %s:%s, on a selector that can match the same nodes",
		c.Other.Name, c.Other.Spec.Taint.Key, c.Other.Spec.Taint.Effect)
	if c.Refused {
		return clash + ": use another key, or selectors that exclude each other"
	}
	return clash + ": only one of the two can run without dryRun"
}

var clashField = field.NewPath("spec", "taint")

// Refusal is how the webhook refuses a clash.
func (c Clash) Refusal() *field.Error { return field.Forbidden(clashField, c.Message()) }

// OnlyClashes says that the API server refused a rule for nothing but clashes.
func OnlyClashes(status metav1.Status) bool {
	if status.Details == nil || len(status.Details.Causes) == 0 {
		return false
	}
	return !slices.ContainsFunc(status.Details.Causes, func(cause metav1.StatusCause) bool {
		return cause.Type != metav1.CauseTypeForbidden || cause.Field != clashField.String()
	})
}
