package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/tally"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

var actions = map[string]string{
	v1alpha1.ReasonTaintAdded:       "AddTaint",
	v1alpha1.ReasonTaintRemoved:     "RemoveTaint",
	v1alpha1.ReasonTaintAdopted:     "AdoptTaint",
	v1alpha1.ReasonDeadlineExceeded: "ReportOverdue",
	v1alpha1.ReasonAddTaintError:    "AddTaint",
	v1alpha1.ReasonRemoveTaintError: "RemoveTaint",
	v1alpha1.ReasonEvaluationError:  "Evaluate",
	v1alpha1.ReasonBypassed:         "Bypass",
	v1alpha1.ReasonInvalidBypass:    "Bypass",
}

func (c *Controller) event(d *decision, warning bool, reason, message string, now time.Time) {
	c.Events.Record(events.Event{
		About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: d.node.Name, UID: d.node.UID},
		Warning: warning, Reason: reason, Action: actions[reason], Message: message, Time: now,
	})
}

func (c *Controller) reportDecision(ctx context.Context, d *decision) {
	c.Metrics.Decided(&d.Plan, d.took)
	if debug := log.FromContext(ctx).V(1); debug.Enabled() {
		verdicts := make(map[string]string, len(d.Verdicts))
		for _, v := range d.Verdicts {
			verdicts[v.Rule.Name] = string(v.State) + ": " + v.Why()
		}
		debug.Info("Decided", "verdicts", verdicts, "writes", d.Writes())
	}
}

func (c *Controller) reportSuccess(ctx context.Context, d *decision, m *memory, now time.Time) {
	m.worker.failure = ""
	if d.Writes() {
		c.Metrics.Wrote(&d.Plan, d.seen, now)
	}
	for _, reason := range []string{v1alpha1.ReasonDeadlineExceeded, v1alpha1.ReasonTaintAdopted, v1alpha1.ReasonTaintAdded, v1alpha1.ReasonTaintRemoved} {
		changes := slices.DeleteFunc(slices.Clone(d.Changes), func(change gate.Change) bool { return change.Reason != reason })
		if len(changes) > 0 {
			message := describe(changes)
			log.FromContext(ctx).Info(reason, "message", message)
			c.event(d, reason == v1alpha1.ReasonDeadlineExceeded, reason, message, now)
		}
	}
	if len(d.Verdicts) > 0 {
		c.reportAnnotations(ctx, d, m, now)
	}
}

// reportAnnotations speaks once about each value.
func (c *Controller) reportAnnotations(ctx context.Context, d *decision, m *memory, now time.Time) {
	switch {
	case d.Bypass == m.worker.bypass:
	case d.Bypass.Fault != "":
		c.event(d, true, v1alpha1.ReasonInvalidBypass, "The "+d.Bypass.Fault, now)
	case d.Bypass.Active(now):
		c.event(d, false, v1alpha1.ReasonBypassed, "All rules are bypassed on this node until "+d.Bypass.Until.Format(time.RFC3339), now)
	}
	if d.RecordFault != nil && !m.worker.recordFault {
		log.FromContext(ctx).Info("The node's record counts as lost, and its taints are adopted again", "cause", d.RecordFault.Error())
	}
	m.worker.bypass, m.worker.recordFault = d.Bypass, d.RecordFault != nil
}

// reportFailure counts every attempt, and sends one event for as long as they fail alike.
func (c *Controller) reportFailure(d *decision, m *memory, message string, now time.Time) {
	c.Metrics.Failed(&d.Plan)
	reason, subject := v1alpha1.ReasonEvaluationError, "The node"
	if i := slices.IndexFunc(d.Verdicts, func(v gate.Verdict) bool { return v.Writes }); i >= 0 {
		v := &d.Verdicts[i]
		reason, subject = tally.FailureReason(v), fmt.Sprintf("Taint '%s' of rule '%s'", v.Rule.Taint, v.Rule.Name)
	}
	if m.worker.failure != reason {
		c.event(d, true, reason, subject+" could not be updated, and will be tried again: "+message, now)
	}
	m.worker.failure = reason
}

// describe names as many changes as fit in one event, and shares the room that is
// left among their reasons.
func describe(changes []gate.Change) string {
	const separator, tail, shortestWhy = ". ", len(". And 999 more"), 20
	room, named := events.MessageLimit-tail, 0
	for ; named < len(changes); named++ {
		need := len(changes[named].Headline()) + len(separator)
		if need > room {
			break
		}
		room -= need
	}
	parts := make([]string, named, named+1)
	for i, change := range changes[:named] {
		parts[i] = change.Headline()
		if share := room/(named-i) - len(": "); share >= shortestWhy {
			why := ": " + text.Plain(change.Why, share)
			parts[i], room = parts[i]+why, room-len(why)
		}
	}
	if named < len(changes) {
		parts = append(parts, fmt.Sprintf("And %d more", len(changes)-named))
	}
	return strings.Join(parts, separator)
}
