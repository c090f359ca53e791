package node

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
)

// A single node's change goes ahead of a sweep, and nodes that keep failing go last.
const (
	priorityLive  = 0
	prioritySweep = -100
	priorityRetry = -200
)

// source feeds the queue with all that may change a decision.
type source struct{ *Controller }

func (source) String() string { return "nodes, rules and the facts of checks" }

func (s source) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c := s.Controller
	c.queue = queue.(priorityqueue.PriorityQueue[reconcile.Request])
	c.facts = check.Watch(ctx, c.Client, c)
	c.watchingSince.Store(new(c.Clock.Now()))
	c.Tally.OnNode(func(name string) { c.enqueue(priorityLive, name) })
	c.Tally.Doubt(c.Lease.Elects())
	c.leading.Store(true)
	c.Rules.OnSnapshot(c.rulesChanged)
	if c.Lease.Elects() {
		go c.catchUp(ctx)
	}
	return nil
}

// catchUp makes sure that the mirror has the last writes of the previous leader,
// before maxHeld counts or a finalizer goes. Releases do not wait for it.
func (c *Controller) catchUp(ctx context.Context) {
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		return c.nodes.CatchUp(ctx) == nil, nil
	})
	if err == nil {
		c.sweep(nil, func(types.UID) bool { return true })
		c.Tally.Doubt(false)
	}
}

func (c *Controller) rulesChanged(snapshot *rulecache.Snapshot) {
	c.facts.Track(snapshot.Rules)
	c.Metrics.SetRules(snapshot.Rules)
	c.sweep(snapshot, func(types.UID) bool { return false })
}

// RuleFactsChanged implements check.Listener.
func (c *Controller) RuleFactsChanged(rules []types.UID) {
	c.sweep(nil, func(uid types.UID) bool { return slices.Contains(rules, uid) })
}

// sweep has every node decided again; with a nil snapshot, under the same rules as before.
func (c *Controller) sweep(snapshot *rulecache.Snapshot, stale func(types.UID) bool) {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if snapshot != nil {
		c.swept = snapshot.Rules
	}
	names := c.nodes.Keys()
	c.Tally.Sweep(c.swept, stale, names)
	// The order is fixed, so that a sweep that begins during another follows it.
	slices.Sort(names)
	now := c.Clock.Now()
	for _, name := range names {
		c.memories.of(name).noteChange(now)
	}
	c.enqueue(prioritySweep, names...)
}

func (c *Controller) nodeChanged(name string, before, after *packed) {
	if before != nil && after != nil && before.digest == after.digest && !c.Rules.Snapshot().ReadsBeyondDigest {
		return
	}
	c.changed(name)
}

// NodeFactsChanged implements check.Listener.
func (c *Controller) NodeFactsChanged(name string) {
	if c.nodes.Get(name) != nil {
		c.changed(name)
	}
}

func (c *Controller) changed(name string) {
	if !c.leading.Load() {
		return
	}
	c.memories.of(name).noteChange(c.Clock.Now())
	if c.Rules.Snapshot().Timed {
		// The queue merges changes, so a short break in a streak would go unseen by the time a worker is free.
		c.decide(name, nil)
	}
	c.enqueue(priorityLive, name)
}

func (c *Controller) enqueue(priority int, names ...string) {
	requests := make([]reconcile.Request, len(names))
	for i, name := range names {
		requests[i].Name = name
	}
	c.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, requests...)
}
