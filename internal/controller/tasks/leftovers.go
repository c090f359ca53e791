package tasks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// repeatWait is how long a delete is trusted, if the watch does not show it. A restore of etcd may have undone it.
const repeatWait = time.Minute

// clearPods deletes the node's test pods that have no active task, but for those that a failure keeps for their logs.
func (r *run) clearPods(ctx context.Context) (err error) {
	pods := r.pods.on(r.name)
	tasks := r.ledger().OnNode(r.name)
	for _, p := range pods {
		var owner *task.Task
		if i := slices.IndexFunc(tasks, p.Of); i >= 0 {
			owner = tasks[i]
		}
		if r.decided(p.Rule) && (owner == nil || owner.Status.Phase.Finished()) {
			err = errors.Join(err, r.clearPod(ctx, p, owner))
		}
	}
	return err
}

func (r *run) clearPod(ctx context.Context, p pod, owner *task.Task) error {
	use := r.needs.of(r.name).UseOf(p.Pod, owner)
	beingDeleted, again := !p.GoneBy.IsZero(), p.deletedAt.Add(repeatWait)
	switch {
	case beingDeleted && !p.Removable:
		return r.removeIfNodeIsGone(ctx, p)
	case time.Now().Before(again):
		r.wakeAt(again, true)
		return nil
	case beingDeleted, use == task.PodUnused:
		// The API server marks a pod, and then removes it. A request that is cut off in between leaves it for ever.
		return r.deletePod(ctx, p.Pod, nil)
	case p.Ended || p.Halted() || use == task.PodAwaitsTask:
		return nil
	}
	// The attempt has failed, and what is left of its pod must not run on.
	err := r.halt(ctx, p.Pod)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return r.deletePod(ctx, p.Pod, nil)
	}
	return err
}

// removeIfNodeIsGone does what the garbage collector would do later: no kubelet is left to confirm the pod's end.
func (r *run) removeIfNodeIsGone(ctx context.Context, p pod) error {
	if r.Gate.Node(r.name) != nil {
		return nil
	}
	if node, err := r.liveNode(ctx, r.name); node != nil || err != nil {
		return err
	}
	return r.deletePod(ctx, p.Pod, new(int64(0)))
}

func (r *run) deletePod(ctx context.Context, pod *task.Pod, gracePeriod *int64) error {
	err := r.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: gracePeriod, Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
	// A conflict is another pod of that name.
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("delete pod %s: %w", pod.NamespacedName, err)
	}
	r.pods.noteDelete(pod.Node, pod.UID, apierrors.IsForbidden(err))
	r.wakeAt(time.Now().Add(repeatWait), true)
	return nil
}

// Unfinished says that a deleted rule may still have a task, a pod or a request. The controller may be uninstalled
// as soon as the rule is gone, and nobody would clear them away. What it may not touch is not waited for.
func (c *Controller) Unfinished(rule *gate.Rule) bool {
	hadTasks := rule.HasTests() || rule.Spec.Repair != nil ||
		rule.Spec.Deadline != nil && rule.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
	if problem := c.Gate.Facts().TaskProblem(); problem != nil {
		return hadTasks && (problem.Reason == v1alpha1.ReasonWatchNotSynced || problem.Reason == v1alpha1.ReasonWatchFailed)
	}
	hasTask := func(t *task.Task) bool { return t.Spec.RuleUID == rule.UID }
	strayRequest := func(node *task.Node) bool {
		return len(node.Marked) > 0 && len(node.Requests) == 0 && !node.Leaving
	}
	return c.mayHavePods(rule) || slices.ContainsFunc(c.ledger().Active(), hasTask) ||
		hadTasks && !c.Rights.Missing(writeCondition) && slices.ContainsFunc(c.needs.all(), strayRequest)
}

func (c *Controller) mayHavePods(rule *gate.Rule) bool {
	health := watchcache.Classify(c.pods.health())
	unknown := rule.HasTests() && health != watchcache.Healthy && health != watchcache.Forbidden
	left := func(p pod) bool { return p.Rule == rule.UID && p.GoneBy.IsZero() && !p.undeletable }
	return unknown || slices.ContainsFunc(c.pods.all(), left)
}
