package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Report is the command's result for one node.
type Report struct {
	Node string `json:"node"`
	// Entries are oldest first.
	Entries []Entry `json:"entries"`
	command.Gaps

	now time.Time
}

// Entry is one thing that has happened.
type Entry struct {
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Source  Source    `json:"source"`
	// Count is set for the last of several events that were merged into one.
	Count int32 `json:"count,omitempty"`
}

// Source is where an entry was found.
type Source string

// The sources.
const (
	FromEvaluation Source = "Evaluation"
	FromEvent      Source = "Event"
	FromTask       Source = "Task"
	FromNode       Source = "Node"
)

func readNode(ctx context.Context, client *cluster.Client, name string) (*Report, error) {
	r := &Report{Node: name, Entries: []Entry{}}
	evaluation, evaluationErr := client.Evaluation(ctx, name)
	events, eventsErr := client.NodeEvents(ctx, name)
	tasks, tasksErr := client.NodeTasks(ctx, name)
	if errors.Is(tasksErr, cluster.ErrNoTaskCRD) {
		tasksErr = nil
	}
	unread := errors.Join(evaluationErr, eventsErr, tasksErr)
	if evaluation == nil && len(tasks) == 0 && eventsErr != nil {
		return nil, unread
	}
	node, nodeErr := client.Node(ctx, name)
	uid := cmp.Or(evaluatedNode(evaluation), lastNode(events, tasks))
	if nodeErr == nil {
		uid = node.UID
	}
	r.addEvaluation(uid, evaluation)
	r.addEvents(r.about(uid, events))
	r.addTasks(uid, tasks)
	switch {
	case nodeErr == nil:
		r.addBypassNote(node)
	case !apierrors.IsNotFound(nodeErr):
		r.Miss("%v", nodeErr)
	case len(r.Entries) == 0 && unread == nil:
		return nil, fmt.Errorf("node %s does not exist, and has left no events and no tasks", name)
	}
	if unread != nil {
		r.Miss("%v", unread)
	}
	slices.SortStableFunc(r.Entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	r.now = client.Now()
	return r, nil
}

func (r *Report) addEvaluation(node types.UID, evaluation *v1alpha1.NodeReadinessEvaluation) {
	if evaluation != nil && !isOther(evaluatedNode(evaluation), node) {
		for _, entry := range evaluation.Status.History {
			r.Entries = append(r.Entries, Entry{entry.Time.UTC(), entry.Reason, entry.Message, FromEvaluation, 0})
		}
	}
	if len(r.Entries) == 0 {
		r.Miss("no evaluation has this node's history, so it comes from events, which are usually kept for an hour, " +
			"and from tasks, which tell only of tests, reboots and replacements")
	}
}

// lastNode tells which node is meant by a name that none has now. Tasks are kept for longer than events.
func lastNode(events []*corev1.Event, tasks []*task.Task) types.UID {
	switch {
	case len(events) > 0:
		return events[len(events)-1].InvolvedObject.UID
	case len(tasks) > 0:
		return tasks[len(tasks)-1].Spec.NodeUID
	}
	return ""
}

// evaluatedNode is empty if there is no evaluation, or it has no owner.
func evaluatedNode(evaluation *v1alpha1.NodeReadinessEvaluation) types.UID {
	if evaluation != nil {
		for _, owner := range evaluation.OwnerReferences {
			if owner.Kind == "Node" {
				return owner.UID
			}
		}
	}
	return ""
}

func isOther(uid, node types.UID) bool { return uid != "" && uid != node }

// about leaves out the events of earlier Nodes of the same name.
func (r *Report) about(node types.UID, events []*corev1.Event) []*corev1.Event {
	own := slices.DeleteFunc(events, func(e *corev1.Event) bool { return isOther(e.InvolvedObject.UID, node) })
	if len(own) < len(events) {
		r.Miss("the events of an earlier node of this name are left out: see 'kubectl events -n default --for node/%s'",
			r.Node)
	}
	return own
}

// addEvents relies on their order: the API server lists them by name, which ends with when each was sent.
func (r *Report) addEvents(events []*corev1.Event) {
	for _, event := range events {
		last := cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
		entry := Entry{Time: last, Reason: event.Reason, Message: event.Message, Source: FromEvent}
		if event.Count > 1 {
			entry.Time = event.FirstTimestamp.Time
			r.add(entry)
			entry.Time, entry.Count = last, event.Count
		}
		r.add(entry)
	}
}

// addBypassNote covers a release that began and ended while no controller ran.
func (r *Report) addBypassNote(node *corev1.Node) {
	if note := bypass.ReadNote(node.Annotations); !note.At.IsZero() {
		r.add(Entry{Time: note.At, Reason: v1alpha1.ReasonBypassed, Message: note.Message(), Source: FromNode})
	}
}

// add skips what is known. A bypass names its end, so one with the same words is the same bypass.
func (r *Report) add(entry Entry) {
	entry.Time = entry.Time.UTC().Truncate(time.Second)
	same := func(known Entry) bool {
		sameWords := known.Reason == entry.Reason && known.Message == entry.Message
		return sameWords && (known.Time.Equal(entry.Time) || entry.Reason == v1alpha1.ReasonBypassed)
	}
	if !slices.ContainsFunc(r.Entries, same) {
		r.Entries = append(r.Entries, entry)
	}
}

var styles = map[string]screen.Style{
	v1alpha1.ReasonTaintRemoved: screen.Good, v1alpha1.ReasonTestPassed: screen.Good,
	v1alpha1.ReasonTaintAdded: screen.Warn, v1alpha1.ReasonTaintAdopted: screen.Warn,
	v1alpha1.ReasonTestFailed: screen.Bad, v1alpha1.ReasonNodeQuarantined: screen.Bad,
	v1alpha1.ReasonDeadlineExceeded: screen.Bad, v1alpha1.ReasonHeldNodeDeleted: screen.Bad,
	v1alpha1.ReasonReplacementRequested: screen.Bad, reasonReplaced: screen.Bad,
	v1alpha1.ReasonRebootRequested: screen.Warn, reasonRebootTimedOut: screen.Bad,
	v1alpha1.ReasonRepairDelayed: screen.Warn, v1alpha1.ReasonRepairExhausted: screen.Bad,
	v1alpha1.ReasonNodeRebooted: screen.Warn, v1alpha1.ReasonQuarantineEnded: screen.Good,
}

// Render implements command.Report.
func (r *Report) Render(page *screen.Page) {
	if len(r.Entries) == 0 {
		page.Text(0, "Nothing is on record for node %s.", r.Node)
		return
	}
	rows := [][]screen.Cell{screen.Row("TIME", "AGE", "REASON", "MESSAGE")}
	for _, entry := range r.Entries {
		row := screen.Row(text.Moment(entry.Time), screen.Span(r.now.Sub(entry.Time)), entry.Reason, entry.Message)
		row[2].Style = styles[entry.Reason]
		if entry.Count > 1 {
			row[3].Text += fmt.Sprintf(" (%d times in all)", entry.Count)
		}
		rows = append(rows, row)
	}
	page.Table(0, rows)
}
