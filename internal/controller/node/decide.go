package node

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rulecache"
)

// decision is a plan with what it was made from.
type decision struct {
	gate.Plan
	node    *corev1.Node
	cached  *packed
	rules   *rulecache.Snapshot
	granted map[types.UID]bool
	took    time.Duration
	// seen is when the change that it answers was seen.
	seen time.Time
	// unconfirmed says why the deletion of a rule could not be confirmed.
	unconfirmed error
}

// plan decides, and again if the plan asks for something that can be had: proof that a rule is gone, or a place
// under maxHeld. It returns nil if the node does not exist.
func (p *pass) plan(ctx context.Context, next step) *decision {
	if next == stepWait {
		// The node has no place now. With those of its last attempt, the plan is still the one that failed.
		return p.decide(p.work.attempts.granted)
	}
	d := p.decide(nil)
	var unconfirmed error
	if d != nil && len(d.Unconfirmed) > 0 {
		unconfirmed = d.rules.Confirm(ctx, d.Unconfirmed)
		d = p.decide(nil)
	}
	if d == nil {
		return nil
	}
	if granted := p.reserve(d); len(granted) > 0 {
		d = p.decide(granted)
	}
	if d != nil && !errors.Is(unconfirmed, rulecache.ErrBehind) {
		d.unconfirmed = unconfirmed
	}
	return d
}

func (p *pass) reserve(d *decision) map[types.UID]bool {
	granted := map[types.UID]bool{}
	for i := range d.Verdicts {
		if v := &d.Verdicts[i]; v.State == gate.StateWaiting && p.limiter.Reserve(p.name, v) {
			granted[v.Rule.UID] = true
		}
	}
	return granted
}

// decide sends no request. It returns nil if the node does not exist.
func (p *pass) decide(granted map[types.UID]bool) *decision {
	rules := p.Rules.Snapshot()
	p.state.mu.Lock()
	now, past := p.sample(p.name, rules.Rules), p.state.history
	p.state.history = history{changes: past.changes}
	p.state.mu.Unlock()
	if now.node == nil {
		return nil
	}
	if p.work.uid != now.node.uid {
		p.reportDeletion()
		*p.work = work{uid: now.node.uid}
		granted = nil
	}
	d := &decision{node: now.node.unpack(), cached: now.node, rules: rules, granted: granted, seen: p.seen}
	p.replay(past, rules)
	deferCostly := !p.prepareCostly(d, past.changes)
	observer := &turnObserver{sample: now, hasTurn: p.hadTurn}
	facts := p.factsAt(observer, rules, func(rule *gate.Rule) bool { return deferCostly && p.facts.Costly(rule) })
	facts.Granted, facts.TestRefusal = granted, p.Tests.Refusal(p.name)
	d.Plan = gate.Decide(d.node, rules.Rules, facts, now.at)
	if observer.skipped {
		// This time nothing is skipped, as a rule that shares its taint cannot be deferred.
		deferCostly, facts.Observer = deferCostly || !p.prepareCostly(d, 0), now
		d.Plan = gate.Decide(d.node, rules.Rules, facts, now.at)
	}
	p.work.memory, d.took = d.Memory, time.Since(now.at)
	return d
}

func (p *pass) factsAt(s *turnObserver, rules *rulecache.Snapshot, deferred func(*gate.Rule) bool) gate.Facts {
	return gate.Facts{
		Observer: s, Memory: p.work.memory, Deferred: deferred, Departed: rules.Departed,
		WatchingSince: p.outage.watchingSince(s.at),
	}
}

// replay brings the node's memory up to date with the changes that the queue has merged.
func (p *pass) replay(past history, rules *rulecache.Snapshot) {
	if past.overflowed {
		p.restartTimers(func(*gate.Rule) bool { return true })
	}
	deferred := func(rule *gate.Rule) bool { return !rule.Timed() || p.facts.Costly(rule) }
	for _, s := range past.samples {
		if s.node != nil && s.node.uid == p.work.uid {
			facts := p.factsAt(&turnObserver{sample: s}, rules, deferred)
			p.work.memory = gate.Decide(s.node.unpack(), rules.Rules, facts, s.at).Memory
		}
	}
}

// prepareCostly says whether this decision covers the costly rules, as it is the node's turn or none selects it.
func (p *pass) prepareCostly(d *decision, changes int) bool {
	selects := func(rule *gate.Rule) bool { return p.facts.Costly(rule) && rule.Selects(d.node) }
	if !p.hadTurn && slices.ContainsFunc(d.rules.Rules, selects) {
		p.hadTurn = p.costly.take(p.name)
		if !p.hadTurn {
			return false
		}
	}
	if changes > 1 {
		p.restartTimers(p.facts.Costly) // They have missed a version of the node.
	}
	p.state.mu.Lock()
	defer p.state.mu.Unlock()
	p.state.history.changes -= changes
	return true
}

func (p *pass) restartTimers(chosen func(*gate.Rule) bool) {
	rules := p.Rules.Snapshot().Rules
	p.work.memory = p.work.memory.RestartTimers(func(uid types.UID) bool {
		return slices.ContainsFunc(rules, func(rule *gate.Rule) bool { return rule.UID == uid && chosen(rule) })
	})
}
