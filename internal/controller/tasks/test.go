package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// watchWait is how long a watch gets to show what a live read or a write has, before the task is looked at again.
const watchWait = 5 * time.Second

// slowestRefusalRetry is the longest time between two tries of a pod that is refused.
const slowestRefusalRetry = 30 * time.Second

var errNotOurs = errors.New("its label " + v1alpha1.TestRuleLabel + " or its owner was removed")

// test moves a test task one step on.
func (r *run) test(ctx context.Context, t *task.Task) error {
	s := task.Situation{
		Task: t, Node: r.node, Since: t.CreationTimestamp.Time, WatchingSince: r.Gate.WatchingSince(),
		HasPassed: r.ledger().HasPassed(t.Spec.Test.PodSpec), Now: time.Now(),
	}
	var known pod
	for _, p := range r.pods.on(r.name) {
		if p.Of(t) {
			known = p
			s.Pod, s.Since = p.Pod, p.since
		}
	}
	step := task.Judge(s)
	// The watch may be behind. That matters if it has no pod, or if one that has not ended is to count against the node.
	blamesUnendedPod := step.Status.Phase == v1alpha1.TaskFailed && s.Pod != nil && !s.Pod.Ended
	if s.Pod == nil || blamesUnendedPod || r.pods.health() != nil {
		if err := r.readPod(ctx, &s, known); errors.Is(err, errNotOurs) {
			return r.setStatus(ctx, t, task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskPodRefused, task.Refusal(err), s.Now))
		} else if err != nil {
			return err
		}
		step = task.Judge(s)
	}
	return r.takeStep(ctx, s, step)
}

// readPod gets the task's pod past the watch.
func (r *run) readPod(ctx context.Context, s *task.Situation, known pod) error {
	name := task.PodOf(s.Task)
	live, err := r.Client.CoreV1().Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		s.Pod = nil
		return nil
	case apierrors.IsForbidden(err) && r.pods.health() == nil && s.Pod == nil:
		return nil // The watch must do, as nothing is held against the node.
	case err != nil:
		return fmt.Errorf("get pod %s: %w", name, err)
	}
	switch read := task.ReadPod(live); {
	case read == nil && live.Annotations[v1alpha1.TestTaskAnnotation] == string(s.Task.UID):
		return cmp.Or(r.deletePod(ctx, &task.Pod{NamespacedName: name, UID: live.UID}, nil), errNotOurs)
	case read != nil && read.Of(s.Task):
		known = known.advance(read)
		s.Pod, s.Since = known.Pod, known.since
		r.wakeAt(s.Now.Add(watchWait), true)
	}
	return nil
}

func (r *run) takeStep(ctx context.Context, s task.Situation, step task.Step) error {
	r.wakeAt(step.Due, step.Due.After(s.Now))
	var err error
	switch {
	case step.Create:
		step.Status, err = r.createPod(ctx, s.Task)
	case step.Halt:
		err = r.halt(ctx, s.Pod)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			step, err = s.TimeOut(r.node.TestOf(s.Task).Spec.TimeoutOrDefault()), r.requireUnchanged(ctx, s)
		}
		if err != nil {
			return err
		}
	case step.Status.Phase == v1alpha1.TaskCanceled && s.Pod != nil && s.Pod.GoneBy.IsZero():
		// The pod goes first: it may be in the way of work, and the finalizer of its rule waits only for the task.
		if err := r.deletePod(ctx, s.Pod, nil); err != nil {
			return err
		}
	}
	if failure := r.setStatus(ctx, s.Task, step.Status); failure != nil {
		return failure
	}
	if step.Status.Phase.Finished() {
		r.reportEnd(s, step.Status)
	}
	return err
}

// requireUnchanged stands in for the kubelet's word, where the pod may not be halted.
func (r *run) requireUnchanged(ctx context.Context, s task.Situation) error {
	judged := s.Pod.ResourceVersion
	if err := r.readPod(ctx, &s, pod{}); err != nil {
		return err
	}
	if s.Pod == nil || s.Pod.ResourceVersion != judged {
		return fmt.Errorf("the watch of pod %s is behind", task.PodOf(s.Task))
	}
	return nil
}

// createPod goes by what is read live, and returns the task's status.
func (r *run) createPod(ctx context.Context, t *task.Task) (task.Status, error) {
	need := r.node.TestOf(t)
	node, err := r.liveNode(ctx)
	if err != nil {
		return t.Status, err
	}
	busy, err := r.liveWork(ctx, need.Spec.WaitFor, need.Rule)
	held := node != nil && node.UID == t.Spec.NodeUID && need.Rule.Taint.In(node.Spec.Taints)
	r.wakeAt(time.Now().Add(watchWait), true)
	if err != nil || !held || busy != "" {
		return t.Status, err // The gate will see that too, and end the task.
	}
	pod := task.NewPod(t, need.Template, need.Tolerations)
	_, err = r.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{FieldManager: v1alpha1.ControllerName})
	var answer apierrors.APIStatus
	switch {
	case err == nil, apierrors.IsAlreadyExists(err): // An earlier pod of that name may still be ending.
		return task.Wait(t, "", ""), nil
	case errors.As(err, &answer) && !apierrors.IsTooManyRequests(err) && !apierrors.IsTimeout(err):
		r.due = time.Now().Add(min(max(time.Since(t.CreationTimestamp.Time)/4, time.Second), slowestRefusalRetry))
		return task.Wait(t, v1alpha1.TaskPodRefused, task.Refusal(err)), nil
	}
	return t.Status, fmt.Errorf("create pod %s: %w", task.PodOf(t), err)
}

// halt has the kubelet end a pod and keep its logs. It is locked, so it ends no pod that has moved on unseen.
func (r *run) halt(ctx context.Context, pod *task.Pod) error {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"activeDeadlineSeconds":%d}}`,
		pod.ResourceVersion, task.HaltDeadline)
	_, err := r.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: v1alpha1.ControllerName})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("stop pod %s: %w", pod.NamespacedName, err)
	}
	r.wakeAt(time.Now().Add(watchWait), true)
	return nil
}

// reportEnd leaves the event of a result to the gate, which sends it when the node's record has it.
func (r *run) reportEnd(s task.Situation, status task.Status) {
	t, reason := s.Task, v1alpha1.ReasonTestRequeued
	test := fmt.Sprintf("Test '%s' of rule '%s'", t.Spec.Check, t.Spec.Rule)
	switch {
	case status.Phase == v1alpha1.TaskSucceeded:
		reason = v1alpha1.ReasonTestPassed
	case status.Phase == v1alpha1.TaskFailed:
		reason = v1alpha1.ReasonTestFailed
	case status.Reason == v1alpha1.TaskNotNeeded:
		return
	case status.Reason == v1alpha1.TaskInterrupted:
		reason = v1alpha1.ReasonTestInterrupted
		r.event(r.name, t.Spec.NodeUID, reason, "RunTest", test+" was interrupted, and starts over: "+status.Result)
	default:
		r.event(r.name, t.Spec.NodeUID, reason, "RunTest", test+" has no result, and starts over: "+status.Result)
	}
	var took time.Duration
	if s.Pod != nil {
		took = s.Pod.Took
	}
	if took == 0 && status.StartedAt != nil {
		took = max(0, s.Now.Sub(status.StartedAt.Time))
	}
	r.Metrics.TestEnded(t.Spec.Rule, t.Spec.Check, reason, took)
}
