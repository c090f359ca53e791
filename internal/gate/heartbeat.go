package gate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// heartbeat ties a condition's lastHeartbeatTime, which is by the node's clock, to ours.
type heartbeat struct {
	conditionType string
	// value is what the condition says, in Unix seconds.
	value int64
	// at is the moment by our clock from which it counts.
	at time.Time
}

// noteHeartbeats remembers the heartbeats whose age some rule reads on this node.
func (d *decision) noteHeartbeats(rules []*Rule) {
	for _, rule := range rules {
		for _, want := range rule.Spec.Conditions {
			if want.MaxHeartbeatAge != nil && rule.Selects(d.node) {
				d.noteHeartbeat(want.Type)
			}
		}
	}
}

func (d *decision) noteHeartbeat(conditionType string) {
	said := heartbeatOf(d.node, conditionType)
	if _, noted := d.plan.Memory.heartbeat(conditionType); noted || said.IsZero() {
		return
	}
	seen := heartbeat{conditionType: conditionType, value: said.Unix(), at: d.now}
	last, known := d.facts.Memory.heartbeat(conditionType)
	switch {
	case !known:
		seen.at = earliest(said, d.now)
	case last.value == seen.value:
		seen.at = last.at
	}
	d.plan.Memory.heartbeats = append(d.plan.Memory.heartbeats, seen)
}

func (m Memory) heartbeat(conditionType string) (heartbeat, bool) {
	i := slices.IndexFunc(m.heartbeats, func(h heartbeat) bool { return h.conditionType == conditionType })
	if i < 0 {
		return heartbeat{}, false
	}
	return m.heartbeats[i], true
}

// heartbeatOf is zero for a condition that is absent, or has no heartbeat.
func heartbeatOf(node *corev1.Node, conditionType string) time.Time {
	if condition := conditionOf(node, conditionType); condition != nil {
		return condition.LastHeartbeatTime.Time
	}
	return time.Time{}
}

// withinAge lets a condition that has the right status pass only while its heartbeat is fresh.
func (d *decision) withinAge(passing Observation, conditionType string, age time.Duration) Observation {
	last, known := d.plan.Memory.heartbeat(conditionType)
	if expiry := last.at.Add(age); known && d.now.Before(expiry) {
		passing.Due = expiry
		return passing
	}
	stale := Observation{Outcome: Fail, Reason: "has no heartbeat time", Excuse: ExcuseOldHeartbeat}
	if known {
		stale.Cause = "last heartbeat over " + text.Duration(age) + " ago"
		stale.Reason = stale.Cause + ", at " + text.Moment(last.at)
	}
	// An API outage makes every heartbeat old at once, so we must have watched for the whole age.
	if trusted := d.facts.WatchingSince.Add(age); d.now.Before(trusted) {
		stale.Outcome, stale.Due = Unknown, trusted
	}
	return stale
}
