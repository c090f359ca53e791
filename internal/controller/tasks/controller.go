// Package tasks carries out tests, reboots and replacements. It decides nothing itself: the gate's stored decisions say what
// nodes need, and package task says what follows. The planner creates tasks and deletes old ones, and the runner
// moves each to its end, with one file for each action. No taint waits for either.
package tasks

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

const (
	// workers are few, as they share the manager's limit on requests with the writes of taints.
	workers                  = 3
	firstRetry, slowestRetry = 100 * time.Millisecond, 10 * time.Second
)

// Gate is what this controller needs of the node controller.
type Gate interface {
	// Leading is closed once Facts returns the store of the checks.
	Leading() <-chan struct{}
	Facts() *check.Store
	// Node returns a cached node, or nil.
	Node(name string) *corev1.Node
	// Wake has a node decided again.
	Wake(name string)
	// WatchingSince is from when the API server has been within reach.
	WatchingSince() time.Time
	// Proven says that a node has met a rule's requirements.
	Proven(*gate.Rule) bool
}

// Budgets keeps each rule's budget in its status.
type Budgets interface {
	Budget(*gate.Rule) *task.Budget
	UpdateBudget(context.Context, *gate.Rule, func(*task.Budget)) error
}

// Config is what the controller works with.
type Config struct {
	Client   check.Client
	Metadata metadata.Interface
	Gate     Gate
	Rules    *rulecache.Cache
	Budgets  Budgets
	Counts   *counts.Store
	Rights   *rights.Checker
	Sweeps   *sweep.Tracker
	Events   *events.Recorder
	Metrics  *metrics.Metrics
	Lease    *lease.Lease
	Log      logr.Logger
	// Retention is how long a finished task is kept.
	Retention time.Duration
}

// Controller is an observer of the node controller, and the task listener of its store. It runs on the leader.
type Controller struct {
	Config
	needs    needs
	pods     pods
	overlaps overlaps
	// queue has the names of the nodes whose tasks, pods or request the runner is to look at.
	queue atomic.Pointer[queue]
	// replan asks the planner for another pass. tasksEnded says that there is something new to prune.
	replan     chan struct{}
	tasksEnded atomic.Bool

	mu sync.Mutex
	// created has the tasks that may exist, and that the watch has yet to show.
	created map[string]creation
	// unbacked has the requests that are to be withdrawn, by node.
	unbacked map[string][]v1alpha1.TaskAction

	// These belong to the planner, and keep it from saying a thing twice.
	spared map[string]task.Spared
	woken  map[string]string
}

type queue = workqueue.TypedRateLimitingInterface[string]

// New returns a controller that takes in decisions at once, and acts on them once it is started.
func New(config Config) *Controller {
	c := &Controller{Config: config, replan: make(chan struct{}, 1), created: map[string]creation{}}
	c.needs.init()
	c.pods.init()
	return c
}

// Register has the manager run the planner and the runner while it leads.
func (c *Controller) Register(mgr manager.Manager) error {
	runner, err := controller.NewTyped("task", mgr, controller.TypedOptions[string]{
		Reconciler: c, MaxConcurrentReconciles: workers,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry),
	})
	if err != nil {
		return err
	}
	if err := runner.Watch(source.TypedFunc[string](c.startRunner)); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(c.runPlanner))
}

func (c *Controller) startRunner(ctx context.Context, q queue) error {
	select {
	case <-ctx.Done():
		return nil
	case <-c.Gate.Leading():
	}
	c.queue.Store(&q)
	c.Rules.OnObject(func(string) { c.askPlanner() })
	c.Sweeps.OnDone(func(*gate.Rule) { c.Review() })
	c.Review()
	return nil
}

// Review has everything looked at again, after a change that may concern all.
func (c *Controller) Review() {
	for _, t := range c.ledger().Active() {
		c.enqueue(t.Spec.Node)
	}
	for _, pod := range c.pods.all() {
		c.enqueue(pod.Node)
	}
	// The planner names each of these once, and may have done so before the runner had its queue.
	c.mu.Lock()
	unbacked := c.unbacked
	c.mu.Unlock()
	for node := range unbacked {
		c.enqueue(node)
	}
	c.askPlanner()
}

// TaskChanged implements check.TaskListener.
func (c *Controller) TaskChanged(before, after *task.Task) {
	t := cmp.Or(after, before)
	c.mu.Lock()
	delete(c.created, t.Name)
	c.mu.Unlock()
	if before == nil && t.Spec.Test != nil {
		c.pods.wanted.Store(true)
	}
	if after != nil && after.Status.Phase.Finished() {
		c.tasksEnded.Store(true)
	}
	for _, side := range task.Sides(t) {
		if after == nil || after.Status.Phase.Finished() {
			c.overlaps.forget(side)
		}
		c.enqueue(side.Spec.Node)
	}
	c.askPlanner()
}

func (c *Controller) enqueue(node string) {
	if q := c.queue.Load(); q != nil {
		(*q).Add(node)
	}
}

func (c *Controller) askPlanner() {
	select {
	case c.replan <- struct{}{}:
	default:
	}
}

func (c *Controller) ledger() *task.Ledger { return c.Gate.Facts().Ledger() }

// decided says that the needs are complete for a rule. Until then a task without a need proves nothing.
func (c *Controller) decided(uid types.UID) bool {
	return !slices.ContainsFunc(c.Rules.Snapshot().Rules, func(rule *gate.Rule) bool {
		return rule.UID == uid && !c.Sweeps.DoneOnce(rule)
	})
}

func (c *Controller) event(node string, uid types.UID, reason, action, message string) {
	c.Log.Info(reason, "node", node, "message", message)
	c.Events.Record(events.Event{
		About:   corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: uid},
		Warning: reason != v1alpha1.ReasonReplacementWithdrawn && reason != v1alpha1.ReasonRebootWithdrawn,
		Reason:  reason, Action: action, Message: message, Time: time.Now(),
	})
}
