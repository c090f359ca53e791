// Package node is the only writer of Nodes. For each change it gathers the facts,
// has gate decide, sends one patch, and records the verdicts in the tally.
package node

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/tally"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// The longest back-off is short, so that a node is mended soon after a refusal ends.
const firstRetry, slowestRetry = 100 * time.Millisecond, 4 * time.Second

// Config is what the controller works with.
type Config struct {
	Client  kubernetes.Interface
	Rules   *rulecache.Cache
	Tally   *tally.Tally
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Lease   *lease.Lease
	Clock   clock.PassiveClock
	Workers int
	// OnHealth hears how the watch of nodes is doing.
	OnHealth func(error)
}

// Controller mirrors nodes on every replica, and acts on the leader.
type Controller struct {
	Config
	nodes *watchcache.Cache[*corev1.Node, packed]
	// queue and facts are set before leading is.
	queue   priorityqueue.PriorityQueue[reconcile.Request]
	facts   *check.Store
	leading atomic.Bool
	// watchingSince is when the controller began to lead, or last came out of an outage.
	watchingSince atomic.Pointer[time.Time]
	// down says that the last read of a node failed.
	down atomic.Bool

	// sweeping orders sweeps, so that the tally never goes back to older rules.
	sweeping sync.Mutex
	swept    []*gate.Rule

	memories memories
}

// New returns a controller whose mirror is not running yet.
func New(config Config) *Controller {
	c := &Controller{Config: config}
	c.nodes = newMirror(config.Client, c.nodeChanged, func(health error) {
		c.watchingSince.Store(new(c.Clock.Now()))
		c.OnHealth(health)
		c.Rules.Announce()
	})
	return c
}

// Watch mirrors the nodes until the context ends.
func (c *Controller) Watch(ctx context.Context) { c.nodes.Run(ctx) }

// Synced is closed once the nodes have been listed.
func (c *Controller) Synced() <-chan struct{} { return c.nodes.Synced() }

// Problems lists why the nodes, the rules or some of a rule's facts cannot be had.
func (c *Controller) Problems(rule *gate.Rule) []gate.Problem {
	if !c.leading.Load() {
		return nil
	}
	return slices.Concat(
		check.WatchProblems(corev1.SchemeGroupVersion.WithResource("nodes"), c.nodes.Health()),
		check.WatchProblems(v1alpha1.GroupVersion.WithResource(v1alpha1.Resource), c.Rules.Health()),
		c.facts.Problems(rule))
}

// Register has the manager run the controller while it leads. The manager must not
// lead before the nodes and the rules have synced.
func (c *Controller) Register(mgr manager.Manager) error {
	runner, err := controller.New("node", mgr, controller.Options{
		Reconciler:              c,
		MaxConcurrentReconciles: c.Workers,
		UsePriorityQueue:        new(true),
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, slowestRetry),
	})
	if err != nil {
		return err
	}
	return runner.Watch(source{c})
}
