// Package replace asks for new nodes in place of those that gate gives up on. It decides nothing about readiness.
// It makes sure that the node has no work, keeps each rule to its budget, and writes the request.
package replace

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
)

const firstRetry, slowestRetry = 100 * time.Millisecond, 15 * time.Second

// Budgets keeps each rule's budget in its status.
type Budgets interface {
	Budget(*gate.Rule) *v1alpha1.ReplacementBudget
	UpdateBudget(context.Context, *gate.Rule, func(*v1alpha1.ReplacementBudget)) error
}

// Config is what the controller works with.
type Config struct {
	Client   kubernetes.Interface
	Metadata metadata.Interface
	Rules    *rulecache.Cache
	Budgets  Budgets
	Rights   *rights.Checker
	Sweeps   *sweep.Tracker
	Events   *events.Recorder
	Metrics  *metrics.Metrics
	Lease    *lease.Lease
}

// Controller has one worker, so requests are made one after another.
type Controller struct {
	Config
	candidates candidates
	queue      atomic.Pointer[queue]
	conflicts  workqueue.TypedRateLimiter[task]

	// These belong to the worker, and are by name. spent has the rules whose budget was last seen used up, and
	// vetoed the nodes whose veto has had its event.
	spent, vetoed map[string]bool
}

type queue = workqueue.TypedRateLimitingInterface[task]

// task names a node or a rule.
type task struct{ node, rule string }

// New returns a controller that must be made an observer of the node controller.
func New(config Config) *Controller {
	return &Controller{
		Config: config, candidates: newCandidates(), spent: map[string]bool{}, vetoed: map[string]bool{},
		conflicts: workqueue.NewTypedItemExponentialFailureRateLimiter[task](time.Second, slowestRetry),
	}
}

// Register has the manager run the controller while it leads.
func (c *Controller) Register(mgr manager.Manager) error {
	runner, err := controller.NewTyped("replace", mgr, controller.TypedOptions[task]{
		Reconciler:  c,
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[task](firstRetry, slowestRetry),
	})
	if err != nil {
		return err
	}
	return runner.Watch(source{c})
}

type source struct{ *Controller }

func (source) String() string { return "decided nodes, and budgets" }

func (s source) Start(_ context.Context, q queue) error {
	s.queue.Store(&q)
	s.Sweeps.OnDone(func(rule *gate.Rule) { q.Add(task{rule: rule.Name}) })
	s.Rules.OnObject(func(name string) { q.Add(task{rule: name}) })
	// The node controller may have started first.
	for name := range s.candidates.all() {
		q.Add(task{node: name})
	}
	return nil
}

func (c *Controller) enqueue(t task) {
	if q := c.queue.Load(); q != nil {
		(*q).Add(t)
	}
}

// Reconcile brings a node's request, or a rule's budget, up to date.
func (c *Controller) Reconcile(ctx context.Context, t task) (reconcile.Result, error) {
	ctx, cancel := c.Lease.Fence(ctx)
	defer cancel()
	work, name := c.reconcileRule, t.rule
	if t.node != "" {
		work, name = c.reconcileNode, t.node
	}
	result, err := work(ctx, name)
	if apierrors.IsConflict(err) {
		// A lost race stays out of the log. It goes on for as long as a watch is behind, and each try lists pods.
		return reconcile.Result{RequeueAfter: c.conflicts.When(t)}, nil
	}
	c.conflicts.Forget(t)
	return result, err
}
