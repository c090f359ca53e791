package node

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/sweep"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// pass is one worker's turn with one node. It stores at most one patch.
type pass struct {
	*Controller
	name  string
	state *state
	work  *work
	epoch sweep.Epoch
	// seen is when the change that caused the pass was seen.
	seen time.Time
	// hadTurn says that the pass decides for costly rules too. It goes on doing so once it has ended the turn.
	hadTurn, endedTurn bool
	doubts             doubts
	// last is the node as the pass has last had it. Its decisions share it, so it must not be changed.
	last unpacked
	// failed says that a request of this pass has failed.
	failed bool
	// stopping says that the controller is shutting down. A write in flight may finish. No other may start, as the
	// watches of checks have ended, and their facts grow old unnoticed.
	stopping func() bool
}

// Reconcile brings one node in line with all rules. Its error is only for the log and the metrics.
func (c *Controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	running := ctx
	ctx, cancel := c.Lease.Fence(running)
	defer cancel()
	s, now := c.states.of(request.Name), time.Now()
	p := &pass{
		Controller: c, name: request.Name, state: s, work: &s.work, epoch: c.Sweeps.Epoch(), seen: s.takeChange(now),
		hadTurn: c.costly.has(request.Name), stopping: func() bool { return running.Err() != nil },
	}
	defer p.endTurn()
	// This stands if the pass ends in any way that sets no other time, a panic included.
	p.wakeAt(laneRetry, now.Add(slowestRetry))
	if !c.Lease.Held() {
		s.noteChange(p.seen)
		return reconcile.Result{}, lease.ErrNotHeld
	}

	d, stored := p.converge(ctx)
	switch attempts := &p.work.attempts; {
	case d == nil:
		p.endGone()
		p.wakeAt(laneRetry, time.Time{})
		c.states.drop(p.name)
	case attempts.outcome == nodewrite.Gone && !stored:
		p.endGone()
		p.wakeAt(laneRetry, attempts.notBefore)
	case !stored:
		return reconcile.Result{}, p.endUnwritten(ctx, d)
	default:
		return reconcile.Result{}, p.endStored(ctx, d)
	}
	return reconcile.Result{}, nil
}

// converge decides and writes, until the node is as the plan wants it or the attempts must wait. It returns no
// decision if the node does not exist.
func (p *pass) converge(ctx context.Context) (d *decision, stored bool) {
	for paced := false; ; {
		next := p.work.attempts.next(time.Now())
		if !paced && p.mustRead(next) {
			p.read(ctx)
			next = p.work.attempts.next(time.Now())
		}
		d = p.plan(ctx, next)
		if d == nil {
			return nil, false
		}
		if unsure := p.work.attempts.unsure; unsure != nil && unsure.node.ResourceVersion != d.node.ResourceVersion {
			p.resolveUnsure(ctx, d.node)
			continue
		}
		switch {
		case !d.Writes() && p.work.attempts.unsure == nil:
			return d, true
		case next == stepWait, p.stopping():
			return d, false
		case !d.Writes():
			// The read has failed, so the last write is still in doubt.
			p.work.attempts.fail(nodewrite.Unsure, p.work.attempts.err, time.Now())
			return d, false
		case p.verify(ctx, d):
		case !paced && p.awaitRateLimit(ctx):
			paced = true // The plan has aged meanwhile, so it is made again.
		case p.write(ctx, d):
			return p.afterWrite(d), true
		default:
			paced = false
		}
	}
}

// mustRead says that the cached node will not do for this step.
func (p *pass) mustRead(next step) bool {
	return next == stepRead || next == stepWrite && p.lacksAnnotations() && memory.NodesAndRules.HasRoom()
}

// lacksAnnotations says that the node was cached before an expression could read its large annotations.
func (p *pass) lacksAnnotations() bool {
	cached := p.nodes.Get(p.name)
	return cached != nil && cached.blanked && p.Rules.Snapshot().HasExpression
}

// afterWrite decides about the node that a write has left. The watch drops that version, as the cache has it
// already, yet rules may read what we wrote: a selector the overdue label, a check the taints.
func (p *pass) afterWrite(written *decision) *decision {
	again := p.decide(nil)
	if again == nil || again.Writes() {
		p.queue.add(laneLive, p.name)
		return written
	}
	return again
}

// endStored ends a pass after which the node is as the decision wants it.
func (p *pass) endStored(ctx context.Context, d *decision) error {
	waits := slices.ContainsFunc(d.Verdicts, func(v gate.Verdict) bool { return v.State == gate.StateWaiting || v.Yields })
	if !waits {
		// A node that waits for a place, or may have to give one up, keeps its back-off. Otherwise each time that the
		// limiter wakes it would start that afresh.
		p.work.attempts = attempts{}
	}
	p.commit(d.Verdicts, false)
	if !d.Writes() {
		p.notify(d.node, d) // Before the sweep can end, so that the queue of a test is complete by then.
	}
	p.record(ctx, d, d.unconfirmed)

	due := d.NextDue
	if p.backsOff() {
		due = earliest(due, p.work.attempts.notBefore)
	}
	switch {
	case d.unconfirmed != nil:
		p.reportFailure(d, d.unconfirmed)
		due = earliest(due, time.Now().Add(slowestRetry))
	case len(d.Unconfirmed) > 0 || len(p.doubts.behind) > 0 || p.lacksAnnotations():
		due = earliest(due, time.Now().Add(rulecache.ConfirmPause))
	case !waits:
		p.work.reported.failure = ""
	}
	p.reportAnnotations(ctx, d)
	p.wakeAt(laneLive, due)
	return d.unconfirmed
}

// endUnwritten ends a pass whose plan is not stored, or not surely.
func (p *pass) endUnwritten(ctx context.Context, d *decision) error {
	attempts := &p.work.attempts
	asStored := slices.Clone(d.Verdicts)
	for i := range asStored {
		asStored[i].Held = asStored[i].WasHeld
		asStored[i].Tainted = asStored[i].WasTainted
		asStored[i].Exempt = asStored[i].WasExempt
		if asStored[i].State == gate.StateLeaving {
			asStored[i].State = gate.StateFrozen
		}
	}
	p.commit(asStored, attempts.unsure != nil)
	p.state.noteChange(p.seen)
	p.wakeAt(laneRetry, latest(attempts.notBefore, time.Now().Add(firstRetry)))
	if attempts.normal() {
		// There is no verdict yet, but a node that fails counts towards the pause of repairs, held or not.
		if slices.ContainsFunc(asStored, func(v gate.Verdict) bool { return v.Rule.Spec.Repair != nil && v.Failing() }) {
			p.Counts.Record(p.name, asStored, "", time.Now())
		}
		return nil
	}
	p.notifyUnwritten(d)
	p.record(ctx, d, attempts.err)
	if !p.failed {
		return nil
	}
	p.reportFailure(d, attempts.err)
	return attempts.err
}

func (p *pass) backsOff() bool { return p.work.attempts.next(time.Now()) == stepWait }

// commit tells the limiter how the node is stored. A node that backs off could not use a place, so it is not in
// line for one: it would be woken, hand the place back, and be woken again.
func (p *pass) commit(verdicts []gate.Verdict, unsure bool) {
	if p.backsOff() {
		verdicts = slices.Clone(verdicts)
		for i := range verdicts {
			verdicts[i].AsksToStay = false
			verdicts[i].Yields = false
			if verdicts[i].State == gate.StateWaiting {
				verdicts[i].State = gate.StateGrace
			}
		}
	}
	p.limiter.Commit(p.name, verdicts, unsure)
}

func (p *pass) endGone() {
	p.reportDeletion()
	p.limiter.Commit(p.name, nil, false)
	p.Counts.Record(p.name, nil, "", time.Now())
	for _, observer := range p.observers {
		observer.NodeGone(p.name)
	}
	p.Sweeps.Decided(p.name, p.epoch)
}

// record comes last, as it may end a sweep, which tells the limiter and the observers that they have every node.
func (p *pass) record(ctx context.Context, d *decision, failure error) {
	message := ""
	if failure != nil {
		message = text.Plain(failure.Error(), failureLimit)
	}
	p.reportDecision(ctx, d)
	p.reportOverflow(d)
	p.Counts.Record(p.name, d.Verdicts, message, time.Now())
	p.Sweeps.Decided(p.name, p.epoch)
}

// endTurn lets the next node be decided for costly rules.
func (p *pass) endTurn() {
	if p.hadTurn && !p.endedTurn {
		p.endedTurn = true
		p.costly.end(p.name)
	}
}

func (p *pass) wakeAt(in lane, due time.Time) {
	queue, name := p.queue, p.name // The timer must not keep the pass alive.
	p.state.wakeAt(due, func() { queue.add(in, name) })
}

// earliest takes a zero time for never.
func earliest(due, other time.Time) time.Time {
	if due.IsZero() || other.Before(due) {
		return other
	}
	return due
}

func latest(a, b time.Time) time.Time {
	return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare)
}
