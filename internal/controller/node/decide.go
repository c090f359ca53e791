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
	// node is the stored one with its overflow.
	node, stored *corev1.Node
	overflow     overflow
	cached       *packed
	rules        *rulecache.Snapshot
	facts        gate.Facts
	at           time.Time
	took         time.Duration
	// seen is when the change that it answers was seen.
	seen time.Time
	// unconfirmed says why the deletion of a rule could not be confirmed.
	unconfirmed error
}

// plan decides, and again if the plan asks for something that can be had: proof that a rule is gone, or a place
// under a limit. It returns nil if the node does not exist.
func (p *pass) plan(ctx context.Context, next step) *decision {
	if next == stepWait {
		// The node has no place now. With those of its last attempt, the plan is still the one that failed.
		return p.decide(p.work.attempts.places)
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
	if places := p.reserve(d); len(places) > 0 {
		d = p.decide(places)
	}
	if d == nil {
		return nil
	}
	if !errors.Is(unconfirmed, rulecache.ErrBehind) {
		d.unconfirmed = unconfirmed
	}
	return p.work.attempts.narrow(d.without(p.doubts.remaining(d)))
}

// reserve returns the answers that change the decision.
func (p *pass) reserve(d *decision) map[types.UID]gate.Place {
	places := map[types.UID]gate.Place{}
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		if v.Yields && p.limiter.Displaced(p.name, v.Rule) {
			places[v.Rule.UID] = gate.PlaceRefused
		}
		if !v.AsksForPlace() {
			continue
		}
		if place := p.limiter.Reserve(p.name, v); place == gate.PlaceGranted || place == gate.PlaceRefused && v.Held {
			places[v.Rule.UID] = place
		}
	}
	return places
}

// decide sends no request. It returns nil if the node does not exist.
func (p *pass) decide(places map[types.UID]gate.Place) *decision {
	rules := p.Rules.Snapshot()
	p.state.mu.Lock()
	now, past := p.sample(p.name, rules.Rules), p.state.history
	p.state.history = history{}
	p.state.mu.Unlock()
	if now.node == nil {
		return nil
	}
	if p.work.uid != now.node.uid {
		p.forgetFormerNode()
		*p.work = work{uid: now.node.uid}
		places = nil
	}
	d := &decision{
		stored: p.last.of(now.node), overflow: p.work.overflow, cached: now.node, rules: rules, at: now.at, seen: p.seen,
	}
	d.node = d.overflow.over(d.stored)
	p.replay(past, rules)
	if p.takeTurn(d.node, rules.Rules) && p.work.costly.missedAVersion(now.node) {
		p.restartTimers(p.facts.Costly)
	}
	d.facts = p.factsAt(turnObserver{now, p, true}, rules, now.at)
	d.facts.Places = places
	d.Plan = gate.Decide(d.node, rules.Rules, d.facts, now.at)
	p.reportReboot(d)
	p.work.memory, d.took = d.Memory, time.Since(now.at)
	return d
}

// forgetFormerNode follows a node that was created again under its name. The new one's first write may fail, and
// the old one must not be counted meanwhile.
func (p *pass) forgetFormerNode() {
	if p.work.uid != "" {
		p.reportDeletion()
		p.limiter.Commit(p.name, nil, false)
		p.Counts.Record(p.name, nil, "", time.Now())
	}
}

func (p *pass) factsAt(observer gate.Observer, rules *rulecache.Snapshot, at time.Time) gate.Facts {
	return gate.Facts{
		Observer: observer, Memory: p.work.memory, Departed: rules.Departed,
		Proven: p.limiter.Proven, WatchingSince: p.outage.watchingSince(at),
	}
}

// replay brings the node's memory up to date with the changes that the queue has merged.
func (p *pass) replay(past history, rules *rulecache.Snapshot) {
	if past.overflowed {
		p.restartTimers(func(*gate.Rule) bool { return true })
	}
	for _, s := range past.samples {
		if s.node != nil && s.node.uid == p.work.uid {
			facts := p.factsAt(turnObserver{s, p, false}, rules, s.at)
			p.work.memory = gate.Decide(p.work.overflow.over(s.node.unpack()), rules.Rules, facts, s.at).Memory
		}
	}
}

func (p *pass) restartTimers(chosen func(*gate.Rule) bool) {
	rules := p.Rules.Snapshot().Rules
	p.work.memory = p.work.memory.RestartTimers(func(uid types.UID) bool {
		return slices.ContainsFunc(rules, func(rule *gate.Rule) bool { return rule.UID == uid && chosen(rule) })
	})
}
