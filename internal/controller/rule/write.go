package rule

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// state is what is remembered about a rule's status.
type state struct {
	uid    types.UID
	pacing pacing

	// The rest belongs to whichever worker has the rule. sent is the last status written, and kept what the API
	// server made of it.
	sent, kept *v1alpha1.NodeReadinessRuleStatus
	// reconnects is the rule cache's count before the last write.
	reconnects uint64
}

// previous returns the status to compare with. The older CRD drops fields, so going by what is stored would mean
// writing for ever.
func (s *state) previous(stored *v1alpha1.NodeReadinessRule) *v1alpha1.NodeReadinessRuleStatus {
	if s.kept == &stored.Status || s.kept != nil && equality.Semantic.DeepEqual(s.kept, &stored.Status) {
		return s.sent
	}
	return &stored.Status
}

// updateStatus returns how long to wait before it should be called again, if no change calls it.
func (c *Controller) updateStatus(
	ctx context.Context, stored *v1alpha1.NodeReadinessRule, rule *gate.Rule,
) (time.Duration, error) {
	s, now := c.stateOf(rule), time.Now()
	problems := append(rule.Problems(), c.Problems(rule)...)
	if due := s.pacing.due(problems, now); now.Before(due) {
		return due.Sub(now), nil
	}
	s.pacing.reading()
	report := c.Counts.Report(stored.UID, c.NodeLimit)
	if report.Rule != rule || !c.Sweeps.Done(rule) {
		return 0, nil // The end of the new sweep will call.
	}
	previous := s.previous(stored)
	status := buildStatus(stored, previous, report, problems, now)
	c.Metrics.Reported(rule.Name, status, now)
	// Only a write shows whether the older CRD has been replaced. If it has not, nothing is stored.
	reconnects := c.Rules.Reconnects()
	mayHaveNewCRD := stored.Status.Nodes == nil && reconnects != s.reconnects
	if mayHaveNewCRD || !equality.Semantic.DeepEqual(status, previous) {
		update := *stored
		update.Status = *status
		result, err := c.putStatus(ctx, &update)
		s.pacing.wrote(time.Now())
		if err != nil {
			return 0, fmt.Errorf("write the status of rule %s: %w", stored.Name, err)
		}
		c.announce(stored, previous, status, now)
		s.sent, s.kept, s.reconnects = status, &result.Status, reconnects
		if result.Status.Nodes != nil {
			s.sent = s.kept // Nothing was dropped, so one copy will do.
		}
	}
	return max(0, rule.Bypass.Until.Sub(now)), nil
}

// putStatus is locked on the rule's resource version.
func (c *Controller) putStatus(ctx context.Context, rule *v1alpha1.NodeReadinessRule) (*v1alpha1.NodeReadinessRule, error) {
	return c.send(ctx, c.Rules.Client.Put().Name(rule.Name).SubResource("status").Body(rule))
}

// announce sends an event for each condition that has turned to something worth knowing.
func (c *Controller) announce(
	rule *v1alpha1.NodeReadinessRule, before, after *v1alpha1.NodeReadinessRuleStatus, now time.Time,
) {
	about := corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: rule.Name, UID: rule.UID,
	}
	for _, condition := range after.Conditions {
		if noteworthy(condition) && changed(meta.FindStatusCondition(before.Conditions, condition.Type), condition) {
			c.Events.Record(events.Event{
				About: about, Warning: condition.Reason != v1alpha1.ReasonBypassed, Reason: condition.Reason,
				Action: "Report", Message: condition.Message, Time: now,
			})
		}
	}
}

func noteworthy(condition metav1.Condition) bool {
	holds := condition.Status == metav1.ConditionTrue
	if condition.Type == v1alpha1.ConditionReady {
		return !holds && condition.Reason != v1alpha1.ReasonDeleting
	}
	return holds || condition.Reason == v1alpha1.ReasonInvalidBypass
}

func changed(old *metav1.Condition, condition metav1.Condition) bool {
	if old == nil || old.Reason != condition.Reason {
		return true
	}
	return condition.Type == v1alpha1.ConditionBypassed && old.Message != condition.Message
}
