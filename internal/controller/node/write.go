package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/lease"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodeclient"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
)

// awaitRateLimit takes a write's share of --kube-api-qps, and says whether it had to wait for it.
func (p *pass) awaitRateLimit(ctx context.Context) (waited bool) {
	limit := p.Client.GetRateLimiter()
	if limit == nil || limit.TryAccept() {
		return false
	}
	p.endTurn()
	if err := limit.Wait(ctx); err != nil {
		p.work.attempts.fail(nodewrite.Throttled, fmt.Errorf("wait for --kube-api-qps: %w", err), time.Now())
	}
	return true
}

// write says whether the plan was stored.
func (p *pass) write(ctx context.Context, d *decision) bool {
	p.endTurn()
	result := nodewrite.Result{Outcome: nodewrite.Refused, Err: lease.ErrNotHeld}
	if p.Lease.Held() {
		p.Events.MakeWay()
		result = nodewrite.Patch(ctx, p.Client, d.stored, d.patch(), nodewrite.AtOnce)
	}
	if result.Stored != nil {
		// The next decision must not start from the version before our own write.
		p.advance(result.Stored)
		p.state.rebase(d.cached, p.nodes.Get(p.name))
	}
	p.work.attempts.record(d, result, time.Now())
	if result.Outcome != nodewrite.Written {
		p.failed = true
		return false
	}
	p.keepOverflow(d, result.Stored)
	p.notify(result.Stored, d)
	p.reportWrite(ctx, d)
	return true
}

// advance caches a node that was read or written past the watch, and says whether the cache knows it.
func (p *pass) advance(node *corev1.Node) bool {
	p.last = unpacked{p.nodes.Advance(node), gate.Trim(node)}
	return p.last.from != nil
}

func (p *pass) notify(stored *corev1.Node, d *decision) {
	for _, observer := range p.observers {
		observer.NodeDecided(stored, &d.Plan)
	}
}

func (p *pass) notifyUnwritten(d *decision) {
	for _, observer := range p.observers {
		if failures, ok := observer.(FailureObserver); ok {
			failures.NodeNotWritten(d.node, &d.Plan)
		}
	}
}

// read gets the node past the watch, which may be far behind during a burst. If that fails, the cached node must
// do, as the patch is locked anyway.
func (p *pass) read(ctx context.Context) {
	cached := p.nodes.Get(p.name)
	// The client's own retries would hide an outage.
	node, err := nodeclient.Do(ctx, p.Client.Get().Resource("nodes").Name(p.name).MaxRetries(0))
	p.noteRead(ctx, err)
	attempts := &p.work.attempts
	switch {
	case nodewrite.OutcomeOf(err) == nodewrite.Gone || err == nil && !p.advance(node):
		attempts.unsure = nil
		attempts.fail(nodewrite.Gone, fmt.Errorf("node %s is gone", p.name), time.Now())
	case err == nil:
		if cached != nil && flickered(cached.unpack(), node) {
			p.restartTimers(func(*gate.Rule) bool { return true })
		}
		if attempts.unsure != nil {
			p.resolveUnsure(ctx, node)
		}
	}
}

// resolveUnsure learns from a later look at the node what became of a write that had no clear answer.
func (p *pass) resolveUnsure(ctx context.Context, node *corev1.Node) {
	d := p.work.attempts.unsure
	p.work.attempts.unsure = nil
	tookPlace := func(v gate.Verdict) bool {
		return d.facts.Places[v.Rule.UID] == gate.PlaceGranted && v.Rule.Taint.In(node.Spec.Taints)
	}
	switch {
	case nodewrite.Took(d.patch(), node):
		p.work.attempts = attempts{}
		p.keepOverflow(d, node)
		p.notify(node, d)
		p.reportWrite(ctx, d)
	case !slices.ContainsFunc(d.Verdicts, tookPlace):
		p.limiter.Release(p.name)
	}
}

// flickered says whether a condition has changed and changed back between two versions of a node.
func flickered(before, after *corev1.Node) bool {
	return slices.ContainsFunc(before.Status.Conditions, func(was corev1.NodeCondition) bool {
		return slices.ContainsFunc(after.Status.Conditions, func(is corev1.NodeCondition) bool {
			return is.Type == was.Type && is.Status == was.Status && !is.LastTransitionTime.Equal(&was.LastTransitionTime)
		})
	})
}
