// Package evaluation keeps one NodeReadinessEvaluation for each node. It decides nothing. The node controller's
// verdicts and the node's events go into a small state in memory, and a worker merges that into the stored object:
//
//	verdicts, start-up times, events ─> state ─> wait for a pause in taint writes ─> get, merge, update
//
// The stored object is the long memory. It has the history and the first times, so they outlast a restart.
package evaluation

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/startup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const (
	workers = 4
	// lull is how long no node must have been written for a worker to go ahead at once.
	lull = 250 * time.Millisecond
	// patience is the longest that a change waits for a lull.
	patience = 2 * time.Minute
	// calm is the pause after a failure or someone else's write, so that neither becomes a hot loop.
	calm                     = time.Second
	firstRetry, slowestRetry = 50 * time.Millisecond, 30 * time.Second
	// deniedPause is how long metadata is left alone once the role has not allowed a change of it.
	deniedPause = 10 * time.Minute
	// flushTimeout bounds writing what is left at shutdown.
	flushTimeout = 2 * time.Second
)

// Config is what the controller works with.
type Config struct {
	// Client serves the evaluations' group and version, in JSON.
	Client   rest.Interface
	Metadata metadata.Interface
	Lease    *lease.Lease
	Log      logr.Logger
}

// Controller must hear of decisions through Observe, of events through Record, and of deleted nodes.
type Controller struct {
	Config
	states   states
	versions *versionCache
	queue    workqueue.TypedRateLimitingInterface[string]
	problems problems
	// lastNodeWrite is in Unix nanoseconds.
	lastNodeWrite atomic.Int64
	// patchDenied is when a change of an evaluation's metadata was last forbidden, in Unix seconds.
	patchDenied atomic.Int64
}

// New returns a controller that must be closed.
func New(config Config) *Controller {
	c := &Controller{Config: config, states: states{byNode: map[string]*state{}}, problems: problems{log: config.Log}}
	c.versions = newVersionCache(config.Metadata, c.objectChanged, c.problems.watchChanged)
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, slowestRetry),
		workqueue.TypedRateLimitingQueueConfig[string]{Name: "evaluation"})
	return c
}

// Close ends the queue, also on a replica that has never led.
func (c *Controller) Close() { c.queue.ShutDown() }

// Observe is a startup.Listener.
func (c *Controller) Observe(node *corev1.Node, plan *gate.Plan, stored bool, timings startup.Timings) {
	now := time.Now()
	if stored && plan.Writes() {
		c.lastNodeWrite.Store(now.UnixNano())
	}
	if c.states.observe(&observation{node, plan, stored, timings, now}) {
		c.queue.Add(node.Name)
	}
}

// Record puts an event of a node into its history.
func (c *Controller) Record(event events.Event) {
	if event.About.Kind != "Node" {
		return
	}
	// An event comes with a write of the node. The wait lets one write of the evaluation take in all of it.
	c.lastNodeWrite.Store(time.Now().UnixNano())
	if c.states.record(event) {
		c.queue.Add(event.About.Name)
	} else {
		// Either the node's first decision follows, or the node is gone and a worker must drop its state.
		c.queue.AddAfter(event.About.Name, patience)
	}
}

// NodeDecided implements node.Observer. Decisions come through Observe, with their start-up times.
func (*Controller) NodeDecided(*corev1.Node, *gate.Plan) {}

// NodeGone implements node.Observer. The garbage collector deletes the evaluation.
func (c *Controller) NodeGone(name string) { c.states.drop(name) }

// objectChanged has an evaluation repaired that someone else has changed or deleted.
func (c *Controller) objectChanged(name string, _, after *version) {
	if c.states.suspect(name, after) {
		c.queue.AddAfter(name, calm)
	}
}

// Start writes evaluations until the context ends, and for a moment more if any are left.
func (c *Controller) Start(ctx context.Context) error {
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	var running sync.WaitGroup
	running.Go(func() { c.versions.Run(ctx) })
	for range workers {
		running.Go(func() { c.work(ctx, writing) })
	}
	<-ctx.Done()
	c.queue.ShutDown()
	defer time.AfterFunc(flushTimeout, stopWriting).Stop()
	running.Wait()
	return nil
}

// work waits under the first context, and writes under the second.
func (c *Controller) work(ctx, writing context.Context) {
	for writing.Err() == nil && c.awaitServed(ctx) {
		name, stopped := c.queue.Get()
		if stopped {
			return
		}
		c.makeWay(ctx, name)
		err := c.reconcile(writing, name)
		c.queue.Done(name)
		if err == nil {
			c.queue.Forget(name)
			continue
		}
		c.queue.AddRateLimited(name)
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
			c.problems.writeFailed(err)
			interruptible.Sleep(ctx, calm)
		}
	}
}

// awaitServed keeps workers from sending requests while the CRD or the permission to read is missing.
func (c *Controller) awaitServed(ctx context.Context) bool {
	for watchcache.Classify(c.versions.Health()) != watchcache.Healthy {
		if !interruptible.Sleep(ctx, lull) {
			return false
		}
	}
	return true
}

// makeWay leaves the API server to the taints during a burst. One evaluation costs it as much as three node patches.
func (c *Controller) makeWay(ctx context.Context, name string) {
	since, pending := c.states.pendingSince(name)
	for pending && time.Since(since) < patience {
		left := lull - time.Since(time.Unix(0, c.lastNodeWrite.Load()))
		if left <= 0 || !interruptible.Sleep(ctx, left) {
			return
		}
	}
}

func (c *Controller) reconcile(ctx context.Context, name string) error {
	s, pending := c.states.take(name, time.Now())
	if !pending {
		return nil
	}
	fenced, cancel := c.Lease.Fence(ctx)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	version, err := c.write(fenced, name, &s)
	c.states.settle(name, &s, version, err)
	return err
}
