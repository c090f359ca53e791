package explain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// The limits keep what a reporter writes from burying the rest.
const (
	statusLimit  = 16
	reasonLimit  = 64
	messageLimit = 300
)

func requirements(decided *cluster.Decided, verdict *gate.Verdict) []Requirement {
	all := []Requirement{}
	if verdict == nil {
		return all
	}
	spec := &verdict.Rule.Spec
	for i, finding := range verdict.Findings {
		requirement := Requirement{Kind: finding.Kind, Name: finding.Name, Outcome: finding.Outcome}
		if i < len(spec.Conditions) {
			requirement.Wanted = wantedCondition(spec.Conditions[i])
			requirement.Seen = seenCondition(decided.Node, spec.Conditions[i], finding)
		} else {
			requirement.Seen, requirement.Test = finding.Reason, testOf(decided, verdict, finding)
			if pod := finding.FailingPod; pod != nil && pod.Restarts > 0 {
				requirement.Seen += ", " + screen.Count(int(pod.Restarts), "restart")
			}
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

func seenCondition(node *corev1.Node, want v1alpha1.ConditionRequirement, finding gate.Finding) string {
	conditions := node.Status.Conditions
	i := slices.IndexFunc(conditions, func(c corev1.NodeCondition) bool { return string(c.Type) == want.Type })
	switch {
	case i < 0 && finding.Outcome != gate.Pass:
		return "not reported"
	case i >= 0 && conditions[i].Status != want.RequiredStatus:
		return describeCondition(conditions[i])
	case i >= 0 && finding.Outcome == gate.Pass:
		return string(conditions[i].Status)
	}
	return finding.Reason // It is about a default status, or about the heartbeat.
}

// describeCondition adds the reporter's own message, which is often the whole answer.
func describeCondition(condition corev1.NodeCondition) string {
	seen := text.Plain(string(condition.Status), statusLimit)
	if condition.Reason != "" {
		seen += " (" + text.Plain(condition.Reason, reasonLimit) + ")"
	}
	if !condition.LastTransitionTime.IsZero() {
		seen += " since " + text.Moment(condition.LastTransitionTime.Time)
	}
	if condition.Message != "" {
		seen += ": " + text.Plain(condition.Message, messageLimit)
	}
	return seen
}
