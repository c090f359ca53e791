package node

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/tally"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// conflictRetries is how often a worker decides again at once, before it lets other nodes go first.
const conflictRetries = 5

// conflictRounds is how often in a row those retries may run out, before that counts as a failure.
const conflictRounds = 5

const shortTimer = time.Minute

// decision is a plan with what it was made from.
type decision struct {
	gate.Plan
	node     *corev1.Node
	snapshot *rulecache.Snapshot
	took     time.Duration
	// seen is when the change that it answers was seen.
	seen time.Time
}

// Reconcile brings one node in line with all rules.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := c.Lease.Fence(ctx)
	defer cancel()
	if !c.Lease.Held() {
		return reconcile.Result{}, lease.ErrNotHeld
	}
	m := c.memories.of(request.Name)
	seen := m.takeChange(c.Clock.Now())
	result := tally.Result{Node: request.Name, Epoch: c.Tally.Epoch()}

	d, err := c.converge(ctx, request.Name, m, seen)
	now := c.Clock.Now()
	switch {
	case d == nil:
		c.memories.drop(request.Name)
		c.Tally.Record(result, now)
		return reconcile.Result{}, nil
	case errors.Is(err, errGone):
		c.Tally.Record(result, now)
		return reconcile.Result{RequeueAfter: slowestRetry}, nil
	case !apierrors.IsConflict(err):
		m.worker.conflicts = 0
	case m.worker.conflicts < conflictRounds:
		// Nothing is wrong with the node, and there is no verdict yet.
		m.worker.conflicts++
		m.noteChange(seen)
		return reconcile.Result{}, err
	}
	c.reportDecision(ctx, d)
	result.Verdicts, result.Unsure = d.Verdicts, m.worker.unsure != nil
	if err != nil {
		result.Failure = text.Plain(err.Error(), 512)
		c.Tally.Record(result, now)
		m.noteChange(seen)
		c.reportFailure(d, m, result.Failure, now)
		return reconcile.Result{Priority: new(priorityRetry)}, err
	}
	c.Tally.Record(result, now)
	c.reportSuccess(ctx, d, m, now)
	// A sweep that meets a waiting node takes on its priority, so only short timers get a high one.
	next := reconcile.Result{RequeueAfter: d.wait(now), Priority: new(prioritySweep)}
	if next.RequeueAfter <= shortTimer {
		next.Priority = new(priorityLive)
	}
	return next, nil
}

// wait is zero if only a change can alter the plan.
func (d *decision) wait(now time.Time) time.Duration {
	due := d.NextDue
	if retry := now.Add(rulecache.ConfirmPause); len(d.Unconfirmed) > 0 && (due.IsZero() || retry.Before(due)) {
		due = retry
	}
	if due.IsZero() {
		return 0
	}
	return max(due.Sub(now), time.Millisecond)
}

// converge decides and writes, and on a conflict does so again from fresh data. It
// returns no decision if the node does not exist.
func (c *Controller) converge(ctx context.Context, name string, m *memory, seen time.Time) (*decision, error) {
	var unread error
	// A node that cannot be written must not keep the others from a place under maxHeld.
	yield := m.worker.failure != ""
	if m.worker.unsure != nil {
		unread = c.refresh(ctx, name, m)
	}
	for attempt := 0; ; attempt++ {
		d, unconfirmed := c.plan(ctx, name, yield)
		if d == nil {
			return nil, nil
		}
		if d.seen = seen; m.worker.uid != d.node.UID {
			m.worker = new(memory).worker
			m.worker.uid, unread = d.node.UID, nil
		}
		if !d.Writes() {
			return d, errors.Join(unread, unconfirmed)
		}
		err := c.write(ctx, d, m)
		if !apierrors.IsConflict(err) || attempt == conflictRetries {
			return d, err
		}
		if unread = c.refresh(ctx, name, m); unread != nil {
			return d, unread
		}
	}
}

// plan decides, and again if the plan asks for something that can be had: proof that
// a rule is gone, or a place under maxHeld.
func (c *Controller) plan(ctx context.Context, name string, yield bool) (d *decision, err error) {
	if d = c.decide(name, nil); d != nil && len(d.Unconfirmed) > 0 {
		if err = d.snapshot.Confirm(ctx, d.Unconfirmed, c.Clock); err == nil {
			d = c.decide(name, nil)
		} else if errors.Is(err, rulecache.ErrBehind) {
			err = nil
		}
	}
	if d == nil {
		return nil, nil
	}
	var granted map[types.UID]bool
	for _, verdict := range d.Verdicts {
		if verdict.State == gate.StateWaiting && c.Tally.Reserve(verdict.Rule, name, yield) {
			if granted == nil {
				granted = map[types.UID]bool{}
			}
			granted[verdict.Rule.UID] = true
		}
	}
	if granted != nil {
		d = c.decide(name, granted)
	}
	return d, err
}

// decide uses only memory. It returns nil if the node does not exist.
func (c *Controller) decide(name string, granted map[types.UID]bool) *decision {
	m := c.memories.of(name)
	m.mu.Lock()
	defer m.mu.Unlock()
	cached := c.nodes.Get(name)
	if cached == nil {
		return nil
	}
	d, now := &decision{node: cached.unpack(), snapshot: c.Rules.Snapshot()}, c.Clock.Now()
	if m.uid != d.node.UID {
		m.uid, m.streaks = d.node.UID, gate.Memory{}
	}
	facts := gate.Facts{Observer: c.facts, Memory: m.streaks, Granted: granted, Departed: d.snapshot.Departed, WatchingSince: now}
	if c.nodes.Health() == nil {
		facts.WatchingSince = *c.watchingSince.Load()
	}
	d.Plan = gate.Decide(d.node, d.snapshot.Rules, facts, now)
	m.streaks, d.took = d.Memory, c.Clock.Since(now)
	return d
}
