package rule

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/tally"
)

// One write of a full status costs the API server as much as dozens of node patches.
const (
	// writeInterval is the least time between two writes of a rule's status.
	writeInterval = time.Second
	// gathering lets changes that come together share a write, and shows whether a burst has begun.
	gathering = 250 * time.Millisecond
	// A run of burstLength changes is a burst. Status then waits for its end, or for burstInterval.
	burstLength   = 20
	burstInterval = 15 * time.Second
	// syncGrace is how long a watch may take to sync, or to recover, before the rule says
	// so. Without it, Ready would blink at every restart.
	syncGrace = 5 * time.Second
)

// memory is what is remembered about a rule's status. One worker has it at a time.
type memory struct {
	uid types.UID
	// sent is the last status written, and kept what the API server made of it.
	sent, kept *v1alpha1.NodeReadinessRuleStatus
	wroteAt    time.Time
	// watches is the rulebook's count before the last write.
	watches      uint64
	syncingSince time.Time
}

// previous returns the status to compare with. The older CRD drops fields, so going
// by what is stored would mean writing for ever.
func (m *memory) previous(stored *v1alpha1.NodeReadinessRule) *v1alpha1.NodeReadinessRuleStatus {
	if m.kept == &stored.Status || m.kept != nil && equality.Semantic.DeepEqual(m.kept, &stored.Status) {
		return m.sent
	}
	return &stored.Status
}

// due returns the earliest moment for the next write.
func (m *memory) due(activity tally.Activity, problems []gate.Problem, now time.Time) time.Time {
	moments := []time.Time{m.wroteAt.Add(writeInterval), activity.First.Add(gathering)}
	if activity.Run >= burstLength {
		moments = append(moments, slices.MinFunc([]time.Time{activity.Last.Add(tally.RunGap), activity.First.Add(burstInterval)}, time.Time.Compare))
	}
	if !slices.ContainsFunc(problems, func(p gate.Problem) bool {
		return p.Reason == v1alpha1.ReasonWatchNotSynced || p.Reason == v1alpha1.ReasonWatchFailed
	}) {
		m.syncingSince = time.Time{}
	} else if m.syncingSince.IsZero() {
		m.syncingSince = now
	}
	return slices.MaxFunc(append(moments, m.syncingSince.Add(syncGrace)), time.Time.Compare)
}

// updateStatus returns how long to wait before it should be called again, if no change calls it.
func (c *Controller) updateStatus(ctx context.Context, stored *v1alpha1.NodeReadinessRule, summary tally.Summary) (time.Duration, error) {
	m, rule, now := c.memoryOf(stored), summary.Rule, c.Clock.Now()
	problems := append(rule.Problems(), c.Problems(rule)...)
	if due := m.due(summary.Activity, problems, now); now.Before(due) {
		return due.Sub(now), nil
	}
	report := c.Tally.Report(stored.UID, c.NodeLimit)
	if !report.Settled || report.Rule != rule {
		return 0, nil
	}
	previous := m.previous(stored)
	status := buildStatus(stored, previous, report, problems, now)
	c.Metrics.Reported(rule.Name, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady), now)
	// Only a write shows whether the older CRD has been replaced. If it has not, nothing is stored.
	watches := c.Rules.Watches()
	if !equality.Semantic.DeepEqual(status, previous) || stored.Status.Nodes == nil && watches != m.watches {
		update := *stored
		update.Status = *status
		result, err := c.send(ctx, c.Rules.Client.Put().Name(stored.Name).SubResource("status").Body(&update))
		m.wroteAt = c.Clock.Now()
		if err != nil {
			return 0, fmt.Errorf("write the status of rule %s: %w", stored.Name, err)
		}
		c.announce(stored, previous, status, now)
		m.sent, m.kept, m.watches = status, &result.Status, watches
		if result.Status.Nodes != nil {
			m.sent = m.kept // Nothing was dropped, so one copy will do.
		}
	}
	return max(0, rule.Bypass.Until.Sub(now)), nil
}

// announce sends an event for each condition that has turned to something worth knowing.
func (c *Controller) announce(rule *v1alpha1.NodeReadinessRule, before, after *v1alpha1.NodeReadinessRuleStatus, now time.Time) {
	for _, condition := range after.Conditions {
		old := meta.FindStatusCondition(before.Conditions, condition.Type)
		news := old == nil || old.Reason != condition.Reason || condition.Type == v1alpha1.ConditionBypassed && old.Message != condition.Message
		usual := (condition.Status == metav1.ConditionTrue) == (condition.Type == v1alpha1.ConditionReady) && condition.Reason != v1alpha1.ReasonInvalidBypass
		if news && !usual && condition.Reason != v1alpha1.ReasonDeleting {
			c.Events.Record(events.Event{
				About:   corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: rule.Name, UID: rule.UID},
				Warning: condition.Reason != v1alpha1.ReasonBypassed, Reason: condition.Reason, Action: "Report", Message: condition.Message, Time: now,
			})
		}
	}
}
