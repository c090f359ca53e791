package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// watchWait is how long a watch gets to show what a live read or a write has, before the task is looked at again.
const watchWait = 5 * time.Second

// workWait is how long the watch of work gets to catch up with that of test pods.
const workWait = time.Second

// slowestRefusalRetry is the longest time between two tries of a pod that is refused.
const slowestRefusalRetry = 30 * time.Second

var errNotOurs = errors.New("its label " + v1alpha1.TestRuleLabel + " or its owner was removed")

// test moves a test task one step on. That of a pair is moved by the worker of its rank 0.
func (r *run) test(ctx context.Context, t *task.Task) error {
	if task.SeenFromPartner(t) {
		r.enqueue(t.Spec.Partner)
		return nil
	}
	var ranks []task.Situation
	var known []pod
	work := r.Gate.Facts().WorkProgress() // First, so that the overlaps have all that it covers.
	for _, side := range task.Sides(t) {
		s, p := r.situation(side, work)
		ranks = append(ranks, s)
		known = append(known, p)
	}
	step := task.Judge(ranks...)
	for rank := range ranks {
		if err := r.lookLive(ctx, &ranks[rank], known[rank], step.Status); errors.Is(err, errNotOurs) {
			return r.setStatus(ctx, t, task.Finish(t, v1alpha1.TaskCanceled, v1alpha1.TaskPodRefused, task.Refusal(err), time.Now()))
		} else if err != nil {
			return err
		}
	}
	step = task.Judge(ranks...)
	if hasResult(step.Status) && awaitsWork(ranks, work) {
		r.wakeAt(time.Now().Add(workWait), true)
		return nil
	}
	return r.takeStep(ctx, ranks, step)
}

func hasResult(status task.Status) bool {
	return status.Phase == v1alpha1.TaskSucceeded || status.Phase == v1alpha1.TaskFailed || len(status.Measurements) > 0
}

func (r *run) situation(t *task.Task, work watchcache.Progress) (s task.Situation, known pod) {
	s = task.Situation{
		Task: t, Node: r.needs.of(t.Spec.Node), Since: t.CreationTimestamp.Time, WatchingSince: r.Gate.WatchingSince(),
		HasPassed: r.ledger().HasPassed(t.Spec.Test.PodSpec), Now: time.Now(),
	}
	s.Overlap = r.overlaps.of(t, s.Node.TestOf(t), s.WatchingSince, work)
	s.Peers = sync.OnceValues(func() (task.Peers, bool) {
		peers := r.ledger().Peers(t)
		return peers, task.MorePeersAreDue(t, peers, r.needs.all())
	})
	for _, p := range r.pods.on(t.Spec.Node) {
		if p.Of(t) {
			known = p
			s.Pod, s.Since = p.Pod, p.since
		}
	}
	return s, known
}

// lookLive reads what the next status rests on past the watches, which may be behind.
func (r *run) lookLive(ctx context.Context, s *task.Situation, known pod, next task.Status) error {
	if s.Task.Status.Reason == v1alpha1.TaskAwaitingPeers {
		return nil
	}
	if need := s.Node.TestOf(s.Task); hasResult(next) && need != nil && need.Untainted {
		busy, err := r.liveWork(ctx, s.Node.Name, need)
		if err != nil {
			return err
		}
		if busy != "" {
			s.Overlap = "the node has work: " + busy
		}
	}
	blamesUnendedPod := next.Phase == v1alpha1.TaskFailed && s.Pod != nil && !s.Pod.Ended
	if s.Pod == nil || blamesUnendedPod || r.pods.health() != nil {
		return r.readPod(ctx, s, known)
	}
	return nil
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
		return cmp.Or(r.deletePod(ctx, &task.Pod{NamespacedName: name, Node: s.Task.Spec.Node, UID: live.UID}, nil), errNotOurs)
	case read != nil && read.Of(s.Task):
		known = known.advance(read)
		s.Pod, s.Since = known.Pod, known.since
		r.wakeAt(s.Now.Add(watchWait), true)
	}
	return nil
}

func (r *run) takeStep(ctx context.Context, ranks []task.Situation, step task.Step) error {
	s := ranks[step.Rank]
	r.wakeAt(step.Due, step.Due.After(s.Now))
	var err error
	switch {
	case step.Create:
		step.Status, err = r.createPod(ctx, ranks, step.Rank)
	case step.Halt:
		err = r.halt(ctx, s.Pod)
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			step, err = s.TimeOut(s.Node.TestOf(s.Task).Spec.TimeoutOrDefault()), r.requireUnchanged(ctx, s)
		}
		if err != nil {
			return err
		}
	case step.Status.Phase == v1alpha1.TaskCanceled:
		// The pods go first: they may be in the way of work, and the finalizer of their rule waits only for the task.
		if err := r.deletePods(ctx, ranks); err != nil {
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

func (r *run) deletePods(ctx context.Context, ranks []task.Situation) (err error) {
	for _, s := range ranks {
		if s.Pod != nil && s.Pod.GoneBy.IsZero() {
			err = errors.Join(err, r.deletePod(ctx, s.Pod, nil))
		}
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
func (r *run) createPod(ctx context.Context, ranks []task.Situation, rank int) (task.Status, error) {
	t := ranks[rank].Task
	need := ranks[rank].Node.TestOf(t)
	node, err := r.liveNode(ctx, t.Spec.Node)
	if err != nil {
		return t.Status, err
	}
	busy, err := r.liveWork(ctx, t.Spec.Node, need)
	asKnown := node != nil && node.UID == t.Spec.NodeUID && (need.Untainted || need.Rule.Taint.In(node.Spec.Taints))
	r.wakeAt(time.Now().Add(watchWait), true)
	if err != nil || !asKnown || busy != "" {
		return t.Status, err // The gate will see that too, and end the task.
	}
	pod := task.PodFor(ranks, rank)
	_, err = r.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{FieldManager: v1alpha1.ControllerName})
	// The task and the rule's test may have gone meanwhile, and the watch of pods with them.
	r.pods.wanted.Store(true)
	r.askPlanner()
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
	case status.Reason == v1alpha1.TaskNotNeeded, status.Reason == v1alpha1.TaskPodRemoved && t.Spec.Test.Untainted:
		return
	case status.Reason == v1alpha1.TaskInterrupted:
		reason = v1alpha1.ReasonTestInterrupted
		r.event(t.Spec.Node, t.Spec.NodeUID, reason, "RunTest", test+" was interrupted, and starts over: "+status.Result)
	default:
		r.event(t.Spec.Node, t.Spec.NodeUID, reason, "RunTest", test+" has no result, and starts over: "+status.Result)
	}
	var took time.Duration
	if s.Pod != nil {
		took = s.Pod.Took
	}
	if took == 0 && status.StartedAt != nil {
		took = max(0, s.Now.Sub(status.StartedAt.Time))
	}
	r.Metrics.TestEnded(t.Spec.Rule, t.Spec.Check, reason, took)
	if status.Phase != v1alpha1.TaskCanceled {
		r.Metrics.Measured(t.Spec.Rule, t.Spec.Check, status.Measurements)
	}
}
