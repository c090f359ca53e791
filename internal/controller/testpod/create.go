package testpod

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
)

const (
	// watchWait is how long the watch gets to show a new pod, before the API server is asked.
	watchWait = 5 * time.Second
	// requestLifetime is how long a create with no answer may still be stored. The API server gives up after a minute.
	requestLifetime = 70 * time.Second
)

// reservation holds a place from the grant until the watch shows the pod, or the pod surely does not exist.
// It is never changed in place, and only the node's worker replaces it.
//
//	granted ──create──> created (uid) ──seen by the watch, or read and found gone──> freed
//	   │  └─no answer─> unsure (sentAt) ──created again, or read and found──> created
//	   │                   └──not found, a request's lifetime after the last create──> freed
//	   └──refused, or no longer wanted──> freed
type reservation struct {
	check checkID
	pod   types.NamespacedName
	// sentAt is when the last create was sent that was not refused.
	sentAt time.Time
	uid    types.UID
}

// useReservation takes a reservation one step further.
func (r *Runner) useReservation(ctx context.Context, n *nodeView) error {
	held := *n.reservation
	wanted := n.toStart != nil && podOf(n.toStart) == held.pod
	if !held.sentAt.IsZero() {
		if settled, err := r.lookForPod(ctx, n, held); settled || err != nil {
			return err
		}
	}
	switch {
	case wanted:
		return r.create(ctx, n, held)
	case held.sentAt.IsZero():
		r.setReservation(n.name, nil)
	default:
		r.work.AddAfter(task{node: n.name}, watchWait)
	}
	return nil
}

// lookForPod finds out what became of a create. It is not settled while the pod is missing and may yet appear.
func (r *Runner) lookForPod(ctx context.Context, n *nodeView, held reservation) (settled bool, err error) {
	age := time.Since(held.sentAt)
	if held.uid != "" && age < watchWait {
		r.work.AddAfter(task{node: n.name}, watchWait-age)
		return true, nil
	}
	live, err := r.Client.CoreV1().Pods(held.pod.Namespace).Get(ctx, held.pod.Name, metav1.GetOptions{})
	switch {
	case err == nil:
		held.uid, held.sentAt = live.UID, time.Now()
		if check.ReadTestPod(live) == nil || live.Labels[v1alpha1.TestRuleLabel] == "" {
			r.noteRefusal(n, errors.New("its label "+v1alpha1.TestRuleLabel+" or its owner was removed"))
		}
		r.setReservation(n.name, &held)
		return true, nil
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return false, fmt.Errorf("get pod %s: %w", held.pod, err)
	case held.uid != "" && apierrors.IsNotFound(err), age >= requestLifetime:
		r.setReservation(n.name, nil)
		return true, nil
	}
	return false, nil
}

func (r *Runner) create(ctx context.Context, n *nodeView, held reservation) error {
	// The plan may come from a stale copy of the node, as on a new leader. The run would then be doubled.
	node, err := r.liveNode(ctx, n.name)
	if err != nil {
		return err
	}
	if node == nil || !gate.TestPodOnRecord(node, held.pod.Name).Due {
		return r.setBack(n, held, errors.New("the run is not on the node's record"))
	}
	if !r.Lease.Held() {
		return lease.ErrNotHeld
	}
	pod := check.NewTestPod(n.toStart, node.Name, node.UID)
	pod, err = r.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod,
		metav1.CreateOptions{FieldManager: v1alpha1.ControllerName})
	if err == nil {
		held.uid, held.sentAt = pod.UID, time.Now()
		r.setReservation(n.name, &held)
		r.forgetSetbacks(held.check, n.name)
		return nil
	}
	var answer apierrors.APIStatus
	answered := errors.As(err, &answer)
	passing := apierrors.IsTooManyRequests(err) || apierrors.IsAlreadyExists(err) || apierrors.IsTimeout(err)
	if answered && !passing {
		r.noteRefusal(n, err)
	}
	err = fmt.Errorf("create pod %s: %w", held.pod, err)
	if answered && answer.Status().Code < http.StatusInternalServerError && !apierrors.IsAlreadyExists(err) {
		return r.setBack(n, held, err)
	}
	held.sentAt = time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.update(n.name, func(n *nodeState) { n.reservation = &held })
	return err
}

// setReservation replaces or frees a reservation, and has the node looked at again.
func (r *Runner) setReservation(node string, held *reservation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.update(node, func(n *nodeState) { n.reservation = held })
	r.work.Add(task{node: node})
}

// setBack gives the place to the next node, unless an earlier create may have been stored. Then the cause is
// returned, so that the node is tried again.
func (r *Runner) setBack(n *nodeView, held reservation, cause error) error {
	if !held.sentAt.IsZero() {
		return cause
	}
	r.Log.V(1).Info("A test's pod was not created", "node", n.name, "cause", cause.Error())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queueOf(held.check).setbacks++
	r.update(n.name, func(n *nodeState) { n.reservation, n.setBackAt = nil, time.Now() })
	return nil
}

func (r *Runner) noteRefusal(n *nodeView, cause error) {
	if n.toStart == nil {
		return
	}
	refusal := &gate.TestRefusal{Pod: n.toStart.Pod, Problem: check.TestRefused(n.toStart, cause)}
	r.mu.Lock()
	changed := false
	r.update(n.name, func(n *nodeState) {
		changed = n.refusal == nil || *n.refusal != *refusal
		n.refusal = refusal
	})
	r.mu.Unlock()
	if changed {
		r.Wake(n.name)
	}
}

// forgetSetbacks follows a pod that was created. What refused the others may be gone too, so they get their
// turns back.
func (r *Runner) forgetSetbacks(id checkID, created string) {
	var refused []string
	forget := func(n *nodeState) {
		if n.refusal != nil {
			refused = append(refused, n.name)
		}
		n.setBackAt, n.refusal = time.Time{}, nil
	}
	r.mu.Lock()
	r.update(created, forget)
	q := r.queueOf(id)
	if q.setbacks > 0 {
		for _, n := range slices.Collect(maps.Values(q.waiting)) {
			r.update(n.name, forget)
		}
	}
	q.setbacks, q.pausedUntil = 0, time.Time{}
	r.mu.Unlock()
	for _, node := range refused {
		r.Wake(node)
	}
}
