// Package node is the only writer of taints. For each change of a node it gathers the facts, has gate decide,
// sends one patch, and tells the other parts what is stored.
package node

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/limiter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/metrics"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// Config is what the controller works with.
type Config struct {
	// Client and NodeWatch are from package nodeclient.
	Client, NodeWatch rest.Interface

	Rules   *rulecache.Cache
	Counts  *counts.Store
	Sweeps  *sweep.Tracker
	Events  *events.Recorder
	Metrics *metrics.Metrics
	Lease   *lease.Lease
	Workers int
	// Watches is the client for the caches of checks.
	Watches check.Client
	// OnHealth hears how the watch of nodes is doing.
	OnHealth func(error)
	// Tasks runs them. It is an observer too.
	Tasks check.TaskListener
	// OnRules hears of the rules while this replica leads.
	OnRules func([]*gate.Rule)
}

// Observer hears of decisions that are stored. Its methods run on the node's worker, so they must not block.
type Observer interface {
	// NodeDecided has the node as stored. One pass may call it twice: with the plan that it wrote, and with the
	// plan for the result, which writes nothing. Neither argument may be changed.
	NodeDecided(node *corev1.Node, plan *gate.Plan)
	NodeGone(name string)
}

// FailureObserver is an Observer that also hears of plans that cannot be stored. It gets the node as it still is.
type FailureObserver interface {
	NodeNotWritten(node *corev1.Node, plan *gate.Plan)
}

// Controller caches nodes on every replica, and acts on the leader.
type Controller struct {
	Config
	nodes     *nodeCache
	states    states
	limiter   *limiter.Limiter
	costly    costlyTurns
	outage    outage
	observers []Observer

	// queue and facts are set before leading is.
	queue   *queue
	facts   *check.Store
	leading atomic.Bool
	led     chan struct{}

	// sweeping orders sweeps, so that none goes back to older rules.
	sweeping sync.Mutex
	swept    []*gate.Rule
}

// New returns a controller whose cache is not running yet.
func New(config Config) *Controller {
	c := &Controller{Config: config, led: make(chan struct{})}
	c.nodes = c.newCache()
	c.costly.wake = func(name string) { c.queue.add(laneSweep, name) }
	c.limiter = limiter.New(c.counted, c.Wake)
	c.Sweeps.OnDone(c.limiter.Offer)
	return c
}

// counted says that the limiter has every node, as it is now, under this version of a rule.
func (c *Controller) counted(rule *gate.Rule) bool {
	return !c.outage.watchDown() && c.Sweeps.Done(rule)
}

// Watch caches the nodes until the context ends.
func (c *Controller) Watch(ctx context.Context) { c.nodes.Run(ctx) }

// Synced is closed once the nodes have been listed.
func (c *Controller) Synced() <-chan struct{} { return c.nodes.Synced() }

// AddObserver must be called before the manager starts.
func (c *Controller) AddObserver(observer Observer) { c.observers = append(c.observers, observer) }

// Wake has a node decided again.
func (c *Controller) Wake(name string) {
	if c.leading.Load() {
		c.queue.add(laneLive, name)
	}
}

// Leading is closed once Facts has the store.
func (c *Controller) Leading() <-chan struct{} { return c.led }

// Facts returns the store of the checks, or nil until this replica leads.
func (c *Controller) Facts() *check.Store {
	if !c.leading.Load() {
		return nil
	}
	return c.facts
}

// Node returns a cached node, or nil.
func (c *Controller) Node(name string) *corev1.Node {
	if cached := c.nodes.Get(name); cached != nil {
		return cached.unpack()
	}
	return nil
}

// WatchingSince is from when nodes have been watched without a break.
func (c *Controller) WatchingSince() time.Time { return c.outage.watchingSince(time.Now()) }

// Proven says that a node has met a rule's requirements.
func (c *Controller) Proven(rule *gate.Rule) bool { return c.limiter.Proven(rule) }

// Problems lists why the nodes, the rules or some of a rule's facts cannot be had.
func (c *Controller) Problems(rule *gate.Rule) []gate.Problem {
	if !c.leading.Load() {
		return nil
	}
	health := c.nodes.Health()
	if health == nil && !memory.NodesAndRules.HasRoom() {
		health = watchcache.ErrNoRoom // The watch stops at the next new node, and large annotations stay unread.
	}
	return slices.Concat(
		check.WatchProblems(corev1.SchemeGroupVersion.WithResource("nodes"), health),
		check.WatchProblems(v1alpha1.GroupVersion.WithResource(v1alpha1.Resource), c.Rules.Health()),
		c.facts.Problems(rule))
}

// Register has the manager run the controller while it leads. The manager must not lead before the nodes and the
// rules have synced.
func (c *Controller) Register(mgr manager.Manager) error {
	runner, err := controller.New("node", mgr, controller.Options{
		Reconciler:              c,
		MaxConcurrentReconciles: c.Workers,
		NewQueue: func(name string, _ workqueue.TypedRateLimiter[reconcile.Request]) requestQueue {
			c.queue = newQueue(name)
			return c.queue
		},
	})
	if err != nil {
		return err
	}
	return runner.Watch(source{c})
}
