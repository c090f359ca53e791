package testpod

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
)

// repeatWait is how long a delete or a halt that succeeded is trusted, if the watch does not show it.
const repeatWait = time.Minute

// nodeView is a copy of a node's state, for its worker to act on without the lock.
type nodeView struct {
	name        string
	decided     bool
	runs        []gate.TestRun
	toStart     *gate.TestRun
	pods        []pod
	reservation *reservation
}

func (r *Runner) view(name string) *nodeView {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.nodes[name]
	if n == nil {
		return nil
	}
	// The name alone would not do: a late watch may still show an earlier pod of that name.
	if held := n.reservation; held != nil && n.pods[held.pod].TestPod != nil && n.pods[held.pod].UID == held.uid {
		r.update(name, func(n *nodeState) { n.reservation = nil })
	}
	return &nodeView{
		name: name, decided: n.uid != "", runs: n.runs, toStart: n.toStart(),
		pods: slices.Collect(maps.Values(n.pods)), reservation: n.reservation,
	}
}

// reconcile brings the pods of one node in line with its last stored plan.
func (r *Runner) reconcile(ctx context.Context, name string) error {
	n := r.view(name)
	if n == nil {
		return nil
	}
	ctx, cancel := r.Lease.Fence(ctx)
	defer cancel()
	var err error
	for _, pod := range n.pods {
		err = errors.Join(err, r.tend(ctx, n, pod))
	}
	if n.reservation != nil {
		err = errors.Join(err, r.useReservation(ctx, n))
	}
	return err
}

func (r *Runner) tend(ctx context.Context, n *nodeView, pod pod) error {
	// A pod that we have deleted needs more only if its node goes, and no kubelet ends it.
	orphaned := pod.Phase == gate.TestPodDeleted && !pod.Removable && !n.decided
	if !orphaned && r.awaitsWatch(pod, gate.TestStop) {
		return nil
	}
	i := slices.IndexFunc(n.runs, func(run gate.TestRun) bool { return run.Pod == pod.Name })
	switch {
	case pod.Removable && pod.written != gate.TestStop:
		// The API server marks a pod, and then removes it. A request that is cut off in between leaves it for ever.
		return r.delete(ctx, pod, nil)
	case pod.Phase == gate.TestPodDeleted && n.decided:
		return nil
	case i < 0:
		return r.deleteUnlessOnRecord(ctx, pod)
	case n.runs[i].Action == gate.TestHalt:
		return r.halt(ctx, pod)
	case n.runs[i].Action == gate.TestStop, n.runs[i].Spec.Namespace != pod.Namespace:
		return r.delete(ctx, pod, nil)
	}
	return nil
}

// deleteUnlessOnRecord is for a pod that no plan has named. The plan may be stale or still to come, so the
// stored record has the last word. That also keeps the pod until its result is stored.
func (r *Runner) deleteUnlessOnRecord(ctx context.Context, pod pod) error {
	node, err := r.liveNode(ctx, pod.Node)
	switch {
	case err != nil:
		return err
	case node == nil && !pod.Removable:
		return r.delete(ctx, pod, new(int64(0))) // No kubelet is left to confirm its end.
	case pod.Phase == gate.TestPodDeleted, node != nil && gate.TestPodOnRecord(node, pod.Name).Named:
		return nil
	}
	return r.delete(ctx, pod, nil)
}

// liveNode returns nil for a node that does not exist.
func (r *Runner) liveNode(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get node %s: %w", name, err)
	}
	return node, nil
}

func (r *Runner) delete(ctx context.Context, pod pod, gracePeriod *int64) error {
	if !r.Lease.Held() {
		return lease.ErrNotHeld
	}
	err := r.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: gracePeriod, Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		err = nil // It is gone, or its name is another pod's by now.
	}
	r.noteWrite(pod, gate.TestStop, err)
	if err != nil {
		return fmt.Errorf("delete pod %s: %w", pod.key(), err)
	}
	return nil
}

// halt ends a failed attempt's pod, which must not run on, and keeps its logs.
func (r *Runner) halt(ctx context.Context, pod pod) error {
	if pod.Ended || pod.Halted || r.awaitsWatch(pod, gate.TestHalt) {
		return nil
	}
	if !r.Lease.Held() {
		return lease.ErrNotHeld
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"activeDeadlineSeconds":%d}}`, pod.UID, check.HaltDeadline)
	_, err := r.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch,
		metav1.PatchOptions{FieldManager: v1alpha1.ControllerName})
	switch {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		return r.delete(ctx, pod, nil)
	case err != nil && !apierrors.IsNotFound(err):
		return fmt.Errorf("stop pod %s: %w", pod.key(), err)
	}
	r.noteWrite(pod, gate.TestHalt, nil)
	return nil
}

// awaitsWatch keeps a write from being repeated before the watch can have shown it. It is repeated in the end,
// as a restore of etcd may have undone it.
func (r *Runner) awaitsWatch(pod pod, write gate.TestAction) bool {
	left := time.Until(pod.writtenAt.Add(repeatWait))
	if pod.written != write || left <= 0 {
		return false
	}
	r.work.AddAfter(task{node: pod.Node}, left)
	return true
}

func (r *Runner) noteWrite(written pod, write gate.TestAction, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.update(written.Node, func(n *nodeState) {
		known, exists := n.pods[written.key()]
		if !exists || known.UID != written.UID {
			return
		}
		known.foreign = apierrors.IsForbidden(err) && !r.testsRunIn(written.Namespace)
		if err == nil {
			known.written, known.writtenAt = write, time.Now()
			r.work.AddAfter(task{node: n.name}, repeatWait)
		}
		n.pods[written.key()] = known
	})
}

func (r *Runner) testsRunIn(namespace string) bool {
	return slices.ContainsFunc(r.rules, func(rule *gate.Rule) bool {
		return slices.ContainsFunc(rule.Spec.Checks, func(c v1alpha1.Check) bool {
			return c.Test != nil && c.Test.Namespace == namespace
		})
	})
}
