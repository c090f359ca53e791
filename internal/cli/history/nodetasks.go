package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// The reasons of entries for which there is no event.
const (
	reasonReplaced     = "NodeReplaced"
	reasonTestCanceled = "TestCanceled"
)

// An event is sent a moment before its task is written, or once the node's record has the result.
const eventLead, eventLag = 2 * time.Second, time.Minute

// addTasks adds what the tasks tell, and no entry does yet. The latest go first, as those are the ones that a
// history keeps.
func (r *Report) addTasks(node types.UID, tasks []*task.Task) {
	known := slices.Clone(r.Entries)
	var news []Entry
	for _, t := range slices.Backward(tasks) {
		if isOther(t.Spec.NodeUID, node) {
			r.Miss("the tasks of an earlier node of this name are left out: "+
				"see 'kubectl get nrtask --field-selector spec.node=%s'", r.Node)
			continue
		}
		for _, entry := range slices.Backward(entriesOf(t)) {
			if i := lastAlike(known, entry); i >= 0 {
				known = slices.Delete(known, i, i+1)
			} else {
				news = append(news, entry)
			}
		}
	}
	slices.Reverse(news)
	r.Entries = append(r.Entries, news...)
}

func lastAlike(known []Entry, entry Entry) int {
	for i, other := range slices.Backward(known) {
		if after := other.Time.Sub(entry.Time); other.Reason == entry.Reason && after >= -eventLead && after <= eventLag {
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
			add(ended, testReason(t), "Test '%s' of rule '%s', attempt %d: %s",
				t.Spec.Check, t.Spec.Rule, t.Spec.Test.Attempt, cmp.Or(status.Result, string(status.Phase)))
		}
		return entries
	}
	if status.StartedAt != nil || status.Phase == v1alpha1.TaskSucceeded {
		add(requestedAt(t), v1alpha1.ReasonReplacementRequested,
			"Rule '%s' asks for this node to be replaced: %s", t.Spec.Rule, status.Cause)
	}
	if !ended.IsZero() {
		add(ended, replacementReason(t), "Replacement by rule '%s': %s", t.Spec.Rule, status.Result)
	}
	return entries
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

func replacementReason(t *task.Task) string {
	switch {
	case t.Status.Phase == v1alpha1.TaskSucceeded:
		return reasonReplaced
	case t.Status.StartedAt != nil:
		return v1alpha1.ReasonReplacementWithdrawn
	}
	return v1alpha1.ReasonReplacementVetoed
}
