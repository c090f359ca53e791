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
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// state is what is remembered about a rule's status.
type state struct {
	uid    types.UID
	pacing pacing

	// The rest belongs to whichever worker has the rule. Under the older CRD, sent is the last rule written, and
	// kept what the API server made of it.
	sent, kept *rulecache.Stored
	// reconnects is the rule cache's count before the last write.
	reconnects uint64
}

// previous returns the rule whose status to compare with. The older CRD drops fields, so going by what is stored
// would mean writing for ever.
func (s *state) previous(stored *rulecache.Stored) *rulecache.Stored {
	if s.kept != nil && s.kept.SameStatus(stored) {
		return s.sent
	}
	return stored
}

// updateStatus returns how long to wait before it should be called again, if no change calls it.
func (c *Controller) updateStatus(ctx context.Context, stored *rulecache.Stored, rule *gate.Rule) (time.Duration, error) {
	s, now := c.stateOf(rule), time.Now()
	problems := append(rule.Problems(), c.Problems(rule)...)
	summary := c.Counts.Summary(stored.UID)
	if summary.Rule != rule {
		return 0, nil // The end of the new sweep will call.
	}
	budget := task.BudgetOf(rule, stored.Status.Replacements, now)
	current := conditions(counts.Report{Summary: summary}, budget, problems, now)
	next := nextStatus{
		listed: min(summary.Counts.Matched, c.NodeLimit), problems: problems,
		urgent: conditionsDiffer(s.previous(stored).Status.Conditions, current),
	}
	if due := s.pacing.due(next, now); now.Before(due) {
		// Only the first change calls, and a later one may turn a condition.
		return min(due.Sub(now), writeInterval), nil
	}
	// Whoever waits for a condition may read the lists next, so a write that turns one has them in full.
	limit := c.NodeLimit
	shortened := !next.urgent && s.pacing.inBurst(now) && summary.Counts.Matched > limit && limit > burstList
	if shortened {
		limit = burstList
	}
	s.pacing.reading()
	report := c.Counts.Report(stored.UID, limit)
	if report.Rule != rule || !c.Sweeps.Done(rule) {
		return 0, nil
	}
	if err := c.writeStatus(ctx, stored, report, problems); err != nil {
		return 0, err
	}
	if shortened {
		s.pacing.owe(now)
		return writeInterval, nil
	}
	return max(0, rule.Bypass.Until.Sub(now)), nil
}

func conditionsDiffer(stored, current []metav1.Condition) bool {
	return slices.ContainsFunc(current, func(is metav1.Condition) bool {
		was := meta.FindStatusCondition(stored, is.Type)
		return was == nil || was.Reason != is.Reason || was.ObservedGeneration != is.ObservedGeneration
	})
}

// writeStatus writes only on a change.
func (c *Controller) writeStatus(
	ctx context.Context, stored *rulecache.Stored, report counts.Report, problems []gate.Problem,
) error {
	s, now := c.stateOf(report.Rule), time.Now()
	update, previous := stored.NodeReadinessRule, &s.previous(stored).Unpack().Status
	update.Status = *buildStatus(&update, previous, report, problems, now)
	update.Status.ProvenRequirements = new(ptr.Deref(previous.ProvenRequirements, ""))
	if c.Proven(report.Rule) {
		update.Status.ProvenRequirements = &report.Rule.Requirements
	}
	c.Metrics.Reported(stored.Name, &update.Status, now)
	// Only a write shows whether the older CRD has been replaced. If it has not, nothing is stored.
	reconnects := c.Rules.Reconnects()
	mayHaveNewCRD := stored.Status.ProvenRequirements == nil && reconnects != s.reconnects
	if !mayHaveNewCRD && equality.Semantic.DeepEqual(&update.Status, previous) {
		return nil
	}
	result, err := c.putStatus(ctx, &update)
	if err != nil {
		return fmt.Errorf("write the status of rule %s: %w", stored.Name, err)
	}
	s.pacing.wrote(time.Now())
	c.announce(&update, previous, &update.Status, now)
	s.sent, s.kept, s.reconnects = nil, nil, reconnects
	if result.Status.ProvenRequirements == nil {
		s.sent, s.kept = rulecache.Pack(&update), rulecache.Pack(result)
	}
	return nil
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
