// Package history is the command that tells what has happened to a node.
package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Report is the command's result.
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
	FromNode       Source = "Node"
)

// New returns the command.
func New(env *command.Env) *cobra.Command {
	var format command.Format
	cmd := &cobra.Command{
		Use:   "history NODE",
		Short: "Tell what has happened to a node: holds, releases, tests and bypasses",
		Long: `Tell what has happened to a node: holds, releases, tests and bypasses.

It reads the node's evaluation, and adds the events that it lacks. So it works
without evaluations and for a deleted node too, for as long as events are kept.`,
		Example: "  kubectl readiness history worker-7",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one node")
			}
			return nil
		},
		ValidArgsFunction: command.First(env.CompleteNodes),
		RunE: env.Run(func(ctx context.Context, client *cluster.Client, names []string) error {
			report, err := read(ctx, client, names[0])
			if err != nil {
				return err
			}
			return env.Print(format, report)
		}),
	}
	format.AddFlag(cmd)
	return cmd
}

func read(ctx context.Context, client *cluster.Client, name string) (*Report, error) {
	r := &Report{Node: name, Entries: []Entry{}}
	evaluation, evaluationErr := client.Evaluation(ctx, name)
	events, eventsErr := client.NodeEvents(ctx, name)
	if evaluation == nil && eventsErr != nil {
		return nil, errors.Join(evaluationErr, eventsErr)
	}
	node, nodeErr := client.Node(ctx, name)
	uid := evaluatedNode(evaluation)
	if nodeErr == nil {
		uid = node.UID
	}
	if evaluation != nil && !isOther(evaluatedNode(evaluation), uid) {
		for _, entry := range evaluation.Status.History {
			r.Entries = append(r.Entries, Entry{entry.Time.UTC(), entry.Reason, entry.Message, FromEvaluation, 0})
		}
	}
	if len(r.Entries) == 0 {
		r.Miss("no evaluation has this node's history, so it comes from events, which are usually kept for an hour")
	}
	r.addEvents(r.about(uid, events))

	switch {
	case nodeErr == nil:
		r.addBypassNote(node)
	case !apierrors.IsNotFound(nodeErr):
		r.Miss("%v", nodeErr)
	case len(r.Entries) == 0:
		return nil, fmt.Errorf("node %s does not exist, and has left no events", name)
	}
	if err := errors.Join(evaluationErr, eventsErr); err != nil {
		r.Miss("%v", err)
	}
	slices.SortStableFunc(r.Entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
	r.now = client.Now()
	return r, nil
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

// about leaves out the events of earlier Nodes of the same name. Without a UID, the last event tells which is meant.
func (r *Report) about(node types.UID, events []*corev1.Event) []*corev1.Event {
	if len(events) == 0 {
		return nil
	}
	node = cmp.Or(node, events[len(events)-1].InvolvedObject.UID)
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
	if note := gate.ReadBypassNote(node.Annotations); !note.At.IsZero() {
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
