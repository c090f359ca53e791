// Package advice finds what is unwise in a valid rule. The webhook, the plugin's plan
// command and the Helm hook share it. It reads only API types, to keep the hook small.
package advice

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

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
