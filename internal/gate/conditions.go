package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

func (d *decision) findCondition(want v1alpha1.ConditionRequirement, rebootedAt time.Time) Finding {
	finding := Finding{Kind: v1alpha1.RequirementCondition, Name: want.Type}
	i := slices.IndexFunc(d.node.Status.Conditions, func(c corev1.NodeCondition) bool { return string(c.Type) == want.Type })
	if i < 0 {
		finding.Observation = absentCondition(want, rebootedAt)
		return finding
	}
	seen := &d.node.Status.Conditions[i]
	// The API server does not validate a node's conditions, but a rule's status is validated.
	finding.Status = corev1.ConditionUnknown
	if seen.Status == corev1.ConditionTrue || seen.Status == corev1.ConditionFalse {
		finding.Status = seen.Status
	}
	finding.Observation = d.presentCondition(want, seen, rebootedAt)
	return finding
}

func absentCondition(want v1alpha1.ConditionRequirement, rebootedAt time.Time) Observation {
	standIn := cmp.Or(want.DefaultStatus, corev1.ConditionUnknown)
	if standIn == want.RequiredStatus && rebootedAt.IsZero() {
		return Observation{Outcome: Pass, Reason: "not reported, which counts as " + string(standIn)}
	}
	return Observation{Outcome: Fail, Reason: "not reported, want " + string(want.RequiredStatus)}
}

func (d *decision) presentCondition(want v1alpha1.ConditionRequirement, seen *corev1.NodeCondition, rebootedAt time.Time) Observation {
	status := "is " + text.Plain(string(seen.Status), 16)
	if seen.Status != want.RequiredStatus {
		if seen.Reason != "" {
			status += " (" + text.Plain(seen.Reason, 64) + ")"
		}
		return Observation{Outcome: Fail, Reason: status + ", want " + string(want.RequiredStatus)}
	}
	heartbeat := seen.LastHeartbeatTime.Time
	if !rebootedAt.IsZero() && !heartbeat.After(rebootedAt) {
		return Observation{Outcome: Fail, Reason: "no heartbeat since the reboot noticed at " + text.Moment(rebootedAt)}
	}
	if want.MaxHeartbeatAge == nil {
		return Observation{Outcome: Pass, Reason: status}
	}
	if expiry := heartbeat.Add(want.MaxHeartbeatAge.Duration); d.now.Before(expiry) {
		return Observation{Outcome: Pass, Reason: status, Due: expiry}
	}
	return d.staleCondition(heartbeat, want.MaxHeartbeatAge.Duration)
}

// staleCondition is unknown, not failed, until we have watched for the whole age:
// an API outage makes every heartbeat old at once.
func (d *decision) staleCondition(heartbeat time.Time, age time.Duration) Observation {
	stale := Observation{Outcome: Fail, Reason: "has no heartbeat time"}
	if !heartbeat.IsZero() {
		stale.Reason = fmt.Sprintf("last heartbeat over %s ago, at %s", text.Duration(age), text.Moment(heartbeat))
	}
	if trusted := d.facts.WatchingSince.Add(age); d.now.Before(trusted) {
		stale.Outcome, stale.Due = Unknown, trusted
	}
	return stale
}
