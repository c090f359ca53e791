// Package task has all that is decided about tests, reboots and replacements: which tasks to create next, what a pod says
// about its task, what tasks say about a node, whose fault a failure is, and the budget. Like package gate it has
// no client and no clock. Package controller/tasks carries it out.
package task

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Task is the API's object. One that is cached must not be changed.
type Task = v1alpha1.NodeReadinessTask

// Status is a task's.
type Status = v1alpha1.NodeReadinessTaskStatus

// Trim returns what decisions read of a task, or nil for one that the controller cannot have made.
func Trim(source *Task) *Task {
	if source.Spec.Action == v1alpha1.TaskActionTest && source.Spec.Test == nil {
		return nil
	}
	if hasPartner := source.Spec.Test != nil && source.Spec.Test.Partner != nil; hasPartner != (source.Spec.Partner != "") {
		return nil
	}
	if source.Spec.Partner != "" && source.Spec.Partner == source.Spec.Node {
		return nil
	}
	t := &Task{Spec: source.Spec, Status: source.Status, ObjectMeta: metav1.ObjectMeta{
		Name: source.Name, UID: source.UID, ResourceVersion: source.ResourceVersion,
		CreationTimestamp: source.CreationTimestamp,
	}}
	t.Spec.NodeLabels = nil
	t.Status.Output = ""
	t.Status.Result = text.Plain(t.Status.Result, record.FailureLimit)
	t.Status.WaitingFor = text.Plain(t.Status.WaitingFor, record.FailureLimit)
	return t
}

// EndedAt is zero while the task is active.
func EndedAt(t *Task) time.Time {
	switch {
	case !t.Status.Phase.Finished():
		return time.Time{}
	case t.Status.FinishedAt == nil:
		return t.CreationTimestamp.UTC()
	}
	return t.Status.FinishedAt.UTC()
}

// Finish returns the status of a task that ends now.
func Finish(t *Task, phase v1alpha1.TaskPhase, reason v1alpha1.TaskReason, result string, now time.Time) Status {
	return Status{
		Phase: phase, Cause: t.Status.Cause, Reason: reason, Result: text.Plain(result, record.FailureLimit),
		Measurements: t.Status.Measurements, MeasuredAt: t.Status.MeasuredAt,
		StartedAt: t.Status.StartedAt, FinishedAt: moment(now),
	}
}

// Wait returns the status of a task that goes on, and waits for something or, with no reason, for nothing.
func Wait(t *Task, reason v1alpha1.TaskReason, what string) Status {
	status := t.Status
	status.Reason = reason
	status.WaitingFor = text.Plain(what, record.FailureLimit)
	return status
}

// Run returns the status of a task that is running.
func Run(t *Task, now time.Time) Status {
	status := Wait(t, "", "")
	status.Phase = v1alpha1.TaskRunning
	if status.StartedAt == nil {
		status.StartedAt = moment(now)
	}
	return status
}

// moment returns a time as the API server stores it.
func moment(now time.Time) *metav1.MicroTime {
	return new(metav1.NewMicroTime(now.Truncate(time.Microsecond)))
}

// MachineType is empty for all nodes without the label, which are one type.
func MachineType(node *corev1.Node) string { return node.Labels[corev1.LabelInstanceTypeStable] }

// Template is a PodTemplate, with the digest under which its results are compared.
type Template struct {
	*corev1.PodTemplateSpec
	PodSpec string
}

// NewTemplate digests more than the spec: labels and annotations decide what is injected into the pod, and the same
// spec may be another test in another place.
func NewTemplate(source *corev1.PodTemplate) *Template {
	data, _ := json.Marshal(source.Template) // The API's types always encode.
	sum := sha256.Sum256(fmt.Append(data, source.Namespace, "/", source.Name))
	return &Template{&source.Template, fmt.Sprintf("%x", sum[:6])}
}

// Under returns the digest under which a test's passes and failures count. A corrected limit, like a corrected
// template, voids the failures before it.
func (t *Template) Under(test *v1alpha1.TestCheck) string {
	if len(test.Measurements) == 0 && test.Pair == nil {
		return t.PodSpec
	}
	data, _ := json.Marshal(v1alpha1.TestCheck{Measurements: test.Measurements, PeerLabels: test.PeerLabels})
	sum := sha256.Sum256(fmt.Append(data, t.PodSpec, test.Pair != nil))
	return fmt.Sprintf("%x", sum[:6])
}

// GroupOf returns a node's values of the labels that its peers share or, for a test in pairs, its partners.
func GroupOf(nodeLabels map[string]string, test *v1alpha1.TestCheck) string {
	keys := slices.Concat(test.PeerLabelsOrDefault(), test.RetestOrDefault().OnLabelChange)
	if test.Pair != nil {
		keys = test.Pair.SameLabels
	}
	shared := labels.Set{}
	for _, key := range keys {
		if value, has := nodeLabels[key]; has {
			shared[key] = value
		}
	}
	return shared.String()
}

// Sides returns a task as each of its nodes sees it, by rank. The partner's is a copy in which the two have changed
// places, so that all which reads a node's tasks needs to know nothing of ranks.
func Sides(t *Task) []*Task {
	if t.Spec.Partner == "" {
		return []*Task{t}
	}
	spec, run := t.Spec, t.Spec.Test
	other, otherRun := *t, *run
	other.Spec.Node, other.Spec.Partner = spec.Partner, spec.Node
	other.Spec.NodeUID = run.Partner.NodeUID
	other.Spec.MachineType = run.Partner.MachineType
	other.Spec.BootID = run.Partner.BootID
	other.Spec.Test = &otherRun
	otherRun.Rank = 1
	otherRun.TestTurn = run.Partner.TestTurn
	otherRun.Partner = &v1alpha1.PartnerTurn{
		NodeUID: spec.NodeUID, MachineType: spec.MachineType, BootID: spec.BootID, TestTurn: run.TestTurn,
	}
	return []*Task{t, &other}
}

// SeenFromPartner says that a task is the second of its Sides.
func SeenFromPartner(t *Task) bool { return t.Spec.Test != nil && t.Spec.Test.Rank == 1 }

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// attemptName is that of an attempt's first task, and begins the names of the others. It is the same for every
// replica and after every restart, so that the API server refuses a second task, and a second pod.
func attemptName(node, rule types.UID, check string, entry record.TestEntry) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%d/%d", node, rule, check, entry.DueAt.UnixMilli(), entry.Attempt))
	prefix := notInName.ReplaceAllString(strings.ToLower(check), "-")
	return fmt.Sprintf("%s-%x", prefix[:min(len(prefix), 40)], sum[:8])
}

// numbered returns the name of the task that follows n others.
func numbered(name string, n int32) string {
	if n == 0 {
		return name
	}
	return fmt.Sprintf("%s-%d", name, n+1)
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
