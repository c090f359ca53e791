package explain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// messageLimit keeps a reporter's long message from burying the rest.
const messageLimit = 300

func requirements(node *corev1.Node, verdict *gate.Verdict) []Requirement {
	all := []Requirement{}
	if verdict == nil {
		return all
	}
	spec := &verdict.Rule.Spec
	for i, finding := range verdict.Findings {
		requirement := Requirement{Kind: finding.Kind, Name: finding.Name, Outcome: finding.Outcome, Seen: finding.Reason}
		if i < len(spec.Conditions) {
			requirement.Wanted, requirement.Seen = wantedCondition(spec.Conditions[i]), seenCondition(node, spec.Conditions[i], finding)
		} else {
			requirement.Wanted = check.Of(spec.Checks[i-len(spec.Conditions)]).Wanted()
		}
		all = append(all, requirement)
	}
	return all
}

func wantedCondition(want v1alpha1.ConditionRequirement) string {
	wanted := string(want.RequiredStatus)
	if want.MaxHeartbeatAge != nil {
		wanted += ", with a heartbeat in the last " + text.Duration(want.MaxHeartbeatAge.Duration)
	}
	return wanted
}

// seenCondition adds the reporter's own message, which is often the whole answer.
func seenCondition(node *corev1.Node, want v1alpha1.ConditionRequirement, finding gate.Finding) string {
	seen := strings.TrimPrefix(strings.TrimSuffix(finding.Reason, ", want "+string(want.RequiredStatus)), "is ")
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return string(c.Type) == want.Type })
	if i < 0 || node.Status.Conditions[i].Status == want.RequiredStatus {
		return seen
	}
	condition := node.Status.Conditions[i]
	if !condition.LastTransitionTime.IsZero() {
		seen += " since " + text.Moment(condition.LastTransitionTime.Time)
	}
	if condition.Message != "" {
		seen += ": " + text.Plain(condition.Message, messageLimit)
	}
	return seen
}
