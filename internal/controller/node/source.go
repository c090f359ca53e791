package node

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
)

// source feeds the queue with all that may change a decision.
type source struct{ *Controller }

func (source) String() string { return "nodes, rules and the facts of checks" }

func (s source) Start(ctx context.Context, _ requestQueue) error {
	c := s.Controller
	for _, synced := range []<-chan struct{}{c.nodes.Synced(), c.Rules.Synced()} {
		select {
		case <-synced:
		case <-ctx.Done():
			return nil
		}
	}
	c.facts = check.Watch(ctx, c.Watches, c)
	c.facts.RunTasks(c.Tasks)
	c.outage.restart()
	c.Sweeps.Pause(c.Lease.Elects())
	c.leading.Store(true)
	close(c.led)
	c.Rules.OnSnapshot(c.rulesChanged)
	c.Rules.OnObject(c.readProof)
	if c.Lease.Elects() {
		go c.catchUp(ctx)
	}
	return nil
}

// catchUp makes sure that the cache has the last writes of the previous leader, before a limit counts or a
// finalizer goes. Releases do not wait for it.
func (c *Controller) catchUp(ctx context.Context) {
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		return c.nodes.CatchUp(ctx) == nil, nil
	})
	if err == nil {
		c.sweep(nil, everyRule)
		c.Sweeps.Pause(false)
	}
}

// readProof takes in what an earlier leader has put into a rule's status. That has no rule compiled again.
func (c *Controller) readProof(name string) {
	if stored := c.Rules.Get(name); stored != nil && stored.Status.ProvenRequirements != nil {
		c.limiter.Prove(stored.UID, *stored.Status.ProvenRequirements)
	}
}

func everyRule(types.UID) bool { return true }

func (c *Controller) rulesChanged(snapshot *rulecache.Snapshot) {
	c.facts.Track(snapshot.Rules)
	c.Metrics.SetRules(snapshot.Rules)
	c.OnRules(snapshot.Rules)
	c.sweep(snapshot, func(types.UID) bool { return false })
}

// RuleFactsChanged implements check.Listener.
func (c *Controller) RuleFactsChanged(rules []types.UID) {
	c.sweep(nil, func(uid types.UID) bool { return slices.Contains(rules, uid) })
}

func (c *Controller) healthChanged(health error) {
	recovered := health == nil && c.leading.Load()
	if recovered {
		// The new list may have holds that have not been counted, so the limiter must not open before a sweep.
		c.sweep(nil, everyRule)
	}
	c.outage.setWatching(health == nil)
	if recovered {
		// Timers start from now, and places are offered when this one is done.
		c.sweep(nil, everyRule)
	}
	c.OnHealth(health)
	c.Rules.Announce()
}

// sweep has every node decided again; with a nil snapshot, under the same rules as before.
func (c *Controller) sweep(snapshot *rulecache.Snapshot, stale func(types.UID) bool) {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	if snapshot != nil {
		c.swept = snapshot.Rules
		c.Counts.SetRules(c.swept)
		c.limiter.SetRules(c.swept)
	}
	names := c.nodes.Keys()
	c.Sweeps.Begin(c.swept, stale, names)
	// The order is fixed, so that a sweep that begins during another follows it.
	slices.Sort(names)
	now := time.Now()
	for _, name := range names {
		c.states.of(name).noteChange(now)
		c.queue.add(laneSweep, name)
	}
}

func (c *Controller) nodeChanged(name string, before, after *packed) {
	beyondDigest := before != nil && after != nil && before.digest == after.digest
	if !beyondDigest || c.Rules.Snapshot().ReadsBeyondDigest {
		c.changed(name)
	}
}

// NodeFactsChanged implements check.Listener.
func (c *Controller) NodeFactsChanged(name string) {
	if c.nodes.Get(name) != nil {
		c.changed(name)
	}
}

// changed runs on a watch's goroutine.
func (c *Controller) changed(name string) {
	if !c.leading.Load() {
		return
	}
	s := c.states.of(name)
	s.noteChange(time.Now())
	if rules := c.Rules.Snapshot(); rules.Timed {
		s.mu.Lock()
		s.history.add(c.sample(name, rules.Rules))
		s.mu.Unlock()
	}
	c.queue.add(laneLive, name)
}
