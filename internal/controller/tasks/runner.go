package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

// stepOf returns what moves an active task one step on, or nil for an action of a later release.
func stepOf(action v1alpha1.TaskAction) func(*run, context.Context, *task.Task) error {
	if action == v1alpha1.TaskActionTest {
		return (*run).test
	}
	if _, known := requests[action]; known {
		return (*run).request
	}
	return nil
}

// run is one worker's turn with one node's tasks.
type run struct {
	*Controller
	name string
	// node is nil if it needs nothing.
	node *task.Node
	due  time.Time
}

// Reconcile moves a node's tasks on, and clears away what no task needs.
func (c *Controller) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	ctx, cancel := c.Lease.Fence(ctx)
	defer cancel()
	if !c.Lease.Held() {
		return reconcile.Result{}, lease.ErrNotHeld
	}
	// The needs are read after the tasks, so that they are no older than what the planner saw.
	tasks := c.ledger().OnNode(name)
	r := &run{Controller: c, name: name}
	err := r.withdraw(ctx)
	if c.Gate.Facts().TaskProblem() != nil {
		active := slices.ContainsFunc(tasks, func(t *task.Task) bool { return !t.Status.Phase.Finished() })
		r.wakeAt(time.Now().Add(time.Second), active || len(c.pods.on(name)) > 0)
	} else {
		for _, t := range tasks {
			if step := stepOf(t.Spec.Action); step != nil && !t.Status.Phase.Finished() && c.decided(t.Spec.RuleUID) {
				r.node = c.needs.of(name)
				err = errors.Join(err, step(r, ctx, t))
			}
		}
		err = errors.Join(err, r.clearPods(ctx))
	}
	if apierrors.IsConflict(err) {
		// A lost race stays out of the log. The watch will bring the other version.
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	if err != nil || r.due.IsZero() {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(r.due), time.Millisecond)}, nil
}

func (r *run) wakeAt(due time.Time, wanted bool) {
	if wanted {
		r.due = earliest(r.due, due)
	}
}

// setStatus writes only on a change. It is locked, as a task that has ended must stay as it is.
func (r *run) setStatus(ctx context.Context, t *task.Task, status task.Status) error {
	if equality.Semantic.DeepEqual(status, t.Status) {
		return nil
	}
	type patch struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	body, err := json.Marshal([]patch{{"replace", "/metadata/resourceVersion", t.ResourceVersion}, {"add", "/status", status}})
	stored := &task.Task{}
	if err == nil {
		err = r.Client.ReadinessAPI().Patch(types.JSONPatchType).Resource(v1alpha1.TaskResource).Name(t.Name).
			Param("fieldManager", v1alpha1.ControllerName).Body(body).Do(ctx).Into(stored)
	}
	if err != nil {
		return fmt.Errorf("update task %s: %w", t.Name, err)
	}
	r.Gate.Facts().WroteTask(stored)
	return nil
}

// liveNode returns nil for a node that does not exist.
func (r *run) liveNode(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := r.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get node %s: %w", name, err)
	}
	return node, nil
}

// liveWork names the node's work as the API server has it now. The watch of all pods may be behind that of nodes.
func (r *run) liveWork(ctx context.Context, node string, need *task.TestNeed) (string, error) {
	if need.Spec.WaitFor == v1alpha1.WaitForNothing {
		return "", nil
	}
	list, err := r.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return "", fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	var pods []*work.Pod
	for i := range list.Items {
		if pod := work.Of(&list.Items[i]); pod != nil {
			pods = append(pods, pod)
		}
	}
	return work.Describe(pods, need.Spec.WaitFor, need.Rule), nil
}
