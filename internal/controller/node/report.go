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
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

var actions = map[string]string{
	v1alpha1.ReasonTaintAdded:       "AddTaint",
	v1alpha1.ReasonTaintRemoved:     "RemoveTaint",
	v1alpha1.ReasonTaintAdopted:     "AdoptTaint",
	v1alpha1.ReasonDeadlineExceeded: "ReportOverdue",
	v1alpha1.ReasonNodeQuarantined:  "Quarantine",
	v1alpha1.ReasonQuarantineEnded:  "Quarantine",
	v1alpha1.ReasonNodeRebooted:     "ReportReboot",
	v1alpha1.ReasonTestPassed:       "RunTest",
	v1alpha1.ReasonTestFailed:       "RunTest",
	v1alpha1.ReasonTestSkipped:      "RunTest",
	v1alpha1.ReasonRepairExhausted:  "Repair",
	v1alpha1.ReasonRechecked:        "Recheck",
	v1alpha1.ReasonInvalidRecheck:   "Recheck",
	v1alpha1.ReasonAddTaintError:    "AddTaint",
	v1alpha1.ReasonRemoveTaintError: "RemoveTaint",
	v1alpha1.ReasonEvaluationError:  "Evaluate",
	v1alpha1.ReasonBypassed:         "Bypass",
	v1alpha1.ReasonHeldNodeDeleted:  "ReportDeletion",
	v1alpha1.ReasonInvalidBypass:    "Bypass",
}

// failureLimit bounds the text of an error, in events and status.
const failureLimit = 512

// reported is what has been said about a node, so that it is said once.
type reported struct {
	failure     string
	bypass      string
	bootID      string
	recordFault bool
}

func (p *pass) event(warning bool, reason, message string) {
	p.Events.Record(events.Event{
		About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: p.name, UID: p.work.uid},
		Warning: warning, Reason: reason, Action: actions[reason], Message: message, Time: time.Now(),
	})
}

func (p *pass) reportDecision(ctx context.Context, d *decision) {
	p.Metrics.Decided(&d.Plan, d.took)
	if debug := log.FromContext(ctx).V(1); debug.Enabled() {
		verdicts := make(map[string]string, len(d.Verdicts))
		for _, v := range d.Verdicts {
			verdicts[v.Rule.Name] = string(v.State) + ": " + v.Why()
		}
		debug.Info("Decided", "verdicts", verdicts, "writes", d.Writes())
	}
}

// reportReboot needs no rule that acts on reboots, and so no record.
func (p *pass) reportReboot(d *decision) {
	before, bootID := p.work.reported.bootID, d.node.Status.NodeInfo.BootID
	if bootID == "" || bootID == before {
		return
	}
	p.work.reported.bootID = bootID
	if before != "" && len(d.Verdicts) > 0 {
		p.event(false, v1alpha1.ReasonNodeRebooted, "Node rebooted, and has the boot ID "+text.Plain(bootID, 64))
	}
}

// reportWrite sends one event for each kind of change in a stored plan.
func (p *pass) reportWrite(ctx context.Context, d *decision) {
	p.work.reported.failure = ""
	p.Metrics.Wrote(&d.Plan, d.seen, time.Now())
	for _, reason := range gate.ChangeReasons {
		var changes []gate.Change
		for _, change := range d.Changes {
			if change.Reason == reason {
				changes = append(changes, change)
			}
		}
		if len(changes) > 0 {
			message := describe(changes)
			log.FromContext(ctx).Info(reason, "message", message)
			p.event(changes[0].Warning(), reason, message)
		}
	}
	p.reportAnnotations(ctx, d)
}

// reportAnnotations speaks once about each value.
func (p *pass) reportAnnotations(ctx context.Context, d *decision) {
	if len(d.Verdicts) == 0 {
		return
	}
	reported := &p.work.reported
	reason, bypass := v1alpha1.ReasonBypassed, d.BypassMessage(d.node.Annotations, time.Now())
	if d.Bypass.Fault != "" {
		reason, bypass = v1alpha1.ReasonInvalidBypass, "The "+d.Bypass.Fault
	}
	if bypass != "" && bypass != reported.bypass {
		p.event(d.Bypass.Fault != "", reason, bypass)
	}
	if d.RecordFault != nil && !reported.recordFault {
		log.FromContext(ctx).Info("The node's record annotation cannot be read, so it is ignored and the taints are adopted again",
			"cause", d.RecordFault.Error())
	}
	reported.bypass, reported.recordFault = bypass, d.RecordFault != nil
}

// reportDeletion closes the events of a node that is gone, if it was held to the end.
func (p *pass) reportDeletion() {
	var holds []string
	for _, hold := range p.Counts.Holds(p.name) {
		words := fmt.Sprintf("rule '%s'", hold.Rule.Name)
		if len(hold.Unmet) > 0 {
			words += " (" + hold.Unmet[0].Name + ": " + hold.Unmet[0].Reason + ")"
		}
		holds = append(holds, words)
	}
	if len(holds) > 0 && p.work.uid != "" {
		p.event(true, v1alpha1.ReasonHeldNodeDeleted, "Node deleted while held by "+strings.Join(holds, ", "))
	}
}

// reportFailure counts every attempt, and sends one event for as long as they fail alike.
func (p *pass) reportFailure(d *decision, err error) {
	p.Metrics.Failed(&d.Plan)
	reason, subject := v1alpha1.ReasonEvaluationError, "The node"
	if i := slices.IndexFunc(d.Verdicts, func(v gate.Verdict) bool { return v.Writes }); i >= 0 {
		v := &d.Verdicts[i]
		reason, subject = counts.FailureReason(v), fmt.Sprintf("Taint '%s' of rule '%s'", v.Rule.Taint, v.Rule.Name)
	}
	if p.work.reported.failure != reason {
		cause := text.Plain(err.Error(), failureLimit)
		p.event(true, reason, subject+" could not be updated, and will be tried again: "+cause)
	}
	p.work.reported.failure = reason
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
			why := change.Joint() + text.Plain(change.Why, share)
			parts[i], room = parts[i]+why, room-len(why)
		}
	}
	if named < len(changes) {
		parts = append(parts, fmt.Sprintf("And %d more", len(changes)-named))
	}
	return strings.Join(parts, separator)
}
