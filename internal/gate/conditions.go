package gate

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

func (d *decision) findCondition(want v1alpha1.ConditionRequirement, entry *record.Entry) Finding {
	finding := Finding{Kind: v1alpha1.RequirementCondition, Name: want.Type}
	seen := conditionOf(d.node, want.Type)
	if seen == nil {
		finding.Observation = absentCondition(want, entry)
		return finding
	}
	// The API server does not validate a node's conditions, but a rule's status is validated.
	finding.Status = corev1.ConditionUnknown
	if seen.Status == corev1.ConditionTrue || seen.Status == corev1.ConditionFalse {
		finding.Status = seen.Status
	}
	finding.Observation = d.presentCondition(want, seen, entry)
	return finding
}

func conditionOf(node *corev1.Node, conditionType string) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if string(node.Status.Conditions[i].Type) == conditionType {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}

func absentCondition(want v1alpha1.ConditionRequirement, entry *record.Entry) Observation {
	standIn := cmp.Or(want.DefaultStatus, corev1.ConditionUnknown)
	// A defaultStatus says that nobody may ever report the condition, so a reboot cannot wait for a heartbeat.
	awaitsHeartbeat := !entry.RebootedAt.IsZero() && want.DefaultStatus == ""
	if standIn == want.RequiredStatus && !awaitsHeartbeat {
		return Observation{Outcome: Pass, Reason: "not reported, which counts as " + string(standIn)}
	}
	return Observation{Outcome: Fail, Reason: "not reported, want " + string(want.RequiredStatus), Excuse: excuseOf(standIn)}
}

func excuseOf(status corev1.ConditionStatus) Excuse {
	if status == corev1.ConditionTrue || status == corev1.ConditionFalse {
		return NoExcuse
	}
	return ExcuseConditionUnknown
}

func (d *decision) presentCondition(
	want v1alpha1.ConditionRequirement, seen *corev1.NodeCondition, entry *record.Entry,
) Observation {
	status := "is " + text.Plain(string(seen.Status), 16)
	if seen.Status != want.RequiredStatus {
		if seen.Reason != "" {
			status += " (" + text.Plain(seen.Reason, 64) + ")"
		}
		return Observation{
			Outcome: Fail, Reason: status + ", want " + string(want.RequiredStatus), Excuse: excuseOf(seen.Status),
		}
	}
	if beforeReboot(entry, want.Type, seen.LastHeartbeatTime.Time) {
		reason := "no heartbeat since the reboot noticed at " + text.Moment(entry.RebootedAt)
		return Observation{Outcome: Fail, Reason: reason, Cause: "no heartbeat since the reboot"}
	}
	passing := Observation{Outcome: Pass, Reason: status}
	if want.MaxHeartbeatAge == nil {
		return passing
	}
	return d.withinAge(passing, want.Type, want.MaxHeartbeatAge.Duration)
}
