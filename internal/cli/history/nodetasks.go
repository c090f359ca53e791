package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// The reasons of entries for which there is no event.
const (
	reasonReplaced       = "NodeReplaced"
	reasonRebootTimedOut = "RebootTimedOut"
	reasonTestCanceled   = "TestCanceled"
)

// An event is sent a moment before its task is written, or once the node's record has the result.
const eventLead, eventLag = 2 * time.Second, time.Minute

// addTasks adds what the tasks tell, and no entry does yet. The latest go first, as those are the ones that a
// history keeps.
func (r *Report) addTasks(node types.UID, tasks []*task.Task) {
	told := make([]bool, len(r.Entries))
	var news []Entry
	for _, t := range slices.Backward(tasks) {
		if isOther(t.Spec.NodeUID, node) {
			r.Miss("the tasks of an earlier node of this name are left out: "+
				"see 'kubectl get nrtask --field-selector spec.node=%s'", r.Node)
			continue
		}
		for _, entry := range slices.Backward(entriesOf(t)) {
			if i := lastAlike(r.Entries, told, entry); i >= 0 {
				told[i] = true
				r.Entries[i].addNumbers(t)
			} else {
				news = append(news, entry)
			}
		}
	}
	slices.Reverse(news)
	r.Entries = append(r.Entries, news...)
}

// addNumbers completes the event of a pass. That of a failure has them.
func (e *Entry) addNumbers(t *task.Task) {
	var numbers []string
	for _, number := range t.Status.Measurements {
		numbers = append(numbers, number.String())
	}
	if e.Reason == v1alpha1.ReasonTestPassed && len(numbers) > 0 {
		e.Message += ": " + strings.Join(numbers, ", ")
	}
}

func lastAlike(known []Entry, told []bool, entry Entry) int {
	for i, other := range slices.Backward(known) {
		after := other.Time.Sub(entry.Time)
		if !told[i] && other.Reason == entry.Reason && after >= -eventLead && after <= eventLag {
			return i
		}
	}
	return -1
}

func entriesOf(t *task.Task) (entries []Entry) {
	add := func(at time.Time, reason, format string, args ...any) {
		entries = append(entries, Entry{at.UTC().Truncate(time.Second), reason, fmt.Sprintf(format, args...), FromTask, 0})
	}
	status, ended := t.Status, task.EndedAt(t)
	if t.Spec.Test != nil {
		if !ended.IsZero() {
			add(ended, testReason(t), "Test '%s' of rule '%s', %s: %s",
				t.Spec.Check, t.Spec.Rule, turnOf(t), cmp.Or(status.Result, string(status.Phase)))
		}
		return entries
	}
	request := requests[t.Spec.Action]
	if status.StartedAt != nil || status.Phase == v1alpha1.TaskSucceeded {
		add(requestedAt(t), request.requested, "Rule '%s' asks for this node to be %s: %s", t.Spec.Rule, request.done, status.Cause)
	}
	if !ended.IsZero() {
		add(ended, request.endReason(t), "%s by rule '%s': %s", request.noun, t.Spec.Rule, status.Result)
	}
	return entries
}

func turnOf(t *task.Task) string {
	switch run := t.Spec.Test; {
	case run.Partner != nil && run.Attempt == 0:
		return "as the partner of node " + t.Spec.Partner
	case run.Partner != nil:
		return fmt.Sprintf("run %d, with node %s", run.Attempt, t.Spec.Partner)
	case run.Untainted:
		return "retest"
	}
	return fmt.Sprintf("attempt %d", t.Spec.Test.Attempt)
}

// request has the words for a reboot or a replacement, and the reasons of its entries.
type request struct {
	noun, done                string
	requested, met, withdrawn string
}

var requests = map[v1alpha1.TaskAction]request{
	v1alpha1.TaskActionReboot: {
		"Reboot", "rebooted", v1alpha1.ReasonRebootRequested, v1alpha1.ReasonNodeRebooted, v1alpha1.ReasonRebootWithdrawn,
	},
	v1alpha1.TaskActionReplace: {
		"Replacement", "replaced", v1alpha1.ReasonReplacementRequested, reasonReplaced, v1alpha1.ReasonReplacementWithdrawn,
	},
}

func (r request) endReason(t *task.Task) string {
	switch {
	case t.Status.Phase == v1alpha1.TaskSucceeded:
		return r.met
	case t.Status.Reason == v1alpha1.TaskTimedOut:
		return reasonRebootTimedOut
	case t.Status.StartedAt != nil:
		return r.withdrawn
	case t.Spec.Step > 0:
		return v1alpha1.ReasonRepairDelayed
	}
	return v1alpha1.ReasonReplacementVetoed
}

// requestedAt is the task's creation if the node went before the request could be noted, or if there is none yet.
func requestedAt(t *task.Task) time.Time {
	if t.Status.StartedAt == nil {
		return t.CreationTimestamp.UTC()
	}
	return t.Status.StartedAt.UTC()
}

func testReason(t *task.Task) string {
	switch {
	case t.Status.Phase == v1alpha1.TaskSucceeded:
		return v1alpha1.ReasonTestPassed
	case t.Status.Phase == v1alpha1.TaskFailed:
		return v1alpha1.ReasonTestFailed
	case t.Status.Reason == v1alpha1.TaskInterrupted:
		return v1alpha1.ReasonTestInterrupted
	case t.Status.Reason == v1alpha1.TaskNotNeeded:
		return reasonTestCanceled
	}
	return v1alpha1.ReasonTestRequeued
}
