package limiter

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Limiter keeps concurrent workers within each rule's limit. A worker reserves a place before it writes a
// hold, and commits what is stored when its pass ends. A place that comes free is reserved for the node that has
// waited longest, which is then woken. So a node that cannot be written goes to the back of the line.
type Limiter struct {
	// counted says that every node has been committed under this version of a rule. Until then there is no room.
	counted func(*gate.Rule) bool
	// wake runs under the lock, and must only enqueue.
	wake func(node string)

	mu    sync.Mutex
	pools map[types.UID]*pool
	// serves has, by node, the pools in which it is in service.
	serves map[string][]*pool
}

// New returns a limiter that knows no rule.
func New(counted func(*gate.Rule) bool, wake func(node string)) *Limiter {
	return &Limiter{counted: counted, wake: wake, serves: map[string][]*pool{}}
}

// SetRules says which rules exist. An edited rule keeps its places.
func (l *Limiter) SetRules(rules []*gate.Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pools := map[types.UID]*pool{}
	for _, rule := range rules {
		p := l.pools[rule.UID]
		if p == nil {
			p = newPool()
		}
		p.rule = rule
		if rule.Proven {
			p.proven = rule.Requirements
		}
		pools[rule.UID] = p
	}
	for uid, p := range l.pools {
		if pools[uid] == nil {
			for node := range l.serves {
				l.setInService(node, p, false)
			}
		}
	}
	l.pools = pools
}

// Proven says that a node has met a rule's requirements.
func (l *Limiter) Proven(rule *gate.Rule) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pools[rule.UID]
	return p != nil && p.proven == rule.Requirements
}

// Prove takes in the digest of requirements that a node has met, as a rule's status has it.
func (l *Limiter) Prove(rule types.UID, requirements string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pools[rule]; p != nil {
		l.prove(p, requirements)
	}
}

func (l *Limiter) prove(p *pool, requirements string) {
	if !p.isProven() && requirements == p.rule.Requirements {
		p.proven = requirements
		l.wakeAll(p, func(m member) bool { return m.unproven })
	}
}

func (l *Limiter) wakeAll(p *pool, chosen func(member) bool) {
	for _, node := range slices.Sorted(maps.Keys(p.members)) {
		if chosen(p.members[node]) {
			l.wake(node)
		}
	}
}

// Reserve answers a node that asks for a place. One that is granted is the node's until its next Commit or Release.
func (l *Limiter) Reserve(node string, v *gate.Verdict) gate.Place {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pools[v.Rule.UID]
	if p == nil || p.rule != v.Rule || !l.counted(p.rule) {
		return gate.PlaceUndecided
	}
	l.setInService(node, p, true)
	// A place that the node has is weighed again: adoptions may have used up the room since.
	others := p.usage
	if before := p.members[node]; before.held || before.reserved {
		others.Held.Add(before.claim.Unschedulable, -1)
	}
	if others.Room(p.rule, ClaimOf(v)) == 0 {
		return gate.PlaceRefused
	}
	p.set(node, standing{claim: ClaimOf(v), reserved: true})
	return gate.PlaceGranted
}

// Commit notes how a node is stored; a deleted one has no verdicts. It ends the node's reservations, unless the
// caller is unsure whether its write was stored.
func (l *Limiter) Commit(node string, verdicts []gate.Verdict, unsure bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, p := range l.pools {
		v := gate.VerdictOf(verdicts, uid)
		if v != nil && v.Meets {
			l.prove(p, v.Rule.Requirements)
		}
		keepsPlace := unsure && p.members[node].reserved
		switch {
		case v != nil && v.Selected && !v.Phase.Joining():
			l.commitInService(node, p, v, keepsPlace)
		case !keepsPlace:
			l.setInService(node, p, false)
			p.set(node, standing{})
		}
		l.offer(p)
	}
}

func (l *Limiter) commitInService(node string, p *pool, v *gate.Verdict, keepsPlace bool) {
	l.setInService(node, p, true)
	p.set(node, standing{
		claim: ClaimOf(v), held: v.TakesPlace(), reserved: keepsPlace, waits: v.State == gate.StateWaiting && !keepsPlace,
		yields: v.Yields, asksToStay: v.AsksToStay, unproven: v.Unproven,
	})
	if p.displaced == node {
		p.displaced = "" // If its pass came too soon to know, it is woken again.
	}
	// What the node waits for may have come while it was being decided.
	answerable := v.Unproven && p.isProven() || v.AsksToStay && l.counted(p.rule)
	if answerable && v.Rule == p.rule {
		l.wake(node)
	}
}

func (l *Limiter) setInService(node string, p *pool, inService bool) {
	pools := l.serves[node]
	switch i := slices.Index(pools, p); {
	case inService && i < 0:
		p.usage.InService++
		l.serves[node] = append(pools, p)
	case !inService && i >= 0:
		p.usage.InService--
		l.serves[node] = slices.Delete(pools, i, i+1)
		if len(pools) == 1 {
			delete(l.serves, node)
		}
	}
}

// Release ends the reservations of a node whose write has turned out not to be stored.
func (l *Limiter) Release(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.pools {
		if m := p.members[node]; m.reserved {
			m.reserved = false
			p.set(node, m.standing)
			l.offer(p)
		}
	}
}

// Offer hands out a rule's free places, once its nodes have been counted.
func (l *Limiter) Offer(rule *gate.Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pools[rule.UID]; p != nil {
		l.wakeAll(p, func(m member) bool { return m.asksToStay })
		l.offer(p)
	}
}

func (l *Limiter) offer(p *pool) {
	if len(p.lines) == 0 || !l.counted(p.rule) {
		p.displaced = ""
		return
	}
	for node, found := p.next(); found; node, found = p.next() {
		p.set(node, standing{claim: p.members[node].claim, reserved: true})
		l.wake(node)
	}
	before := p.displaced
	if p.displaced = p.toDisplace(); p.displaced != before && p.displaced != "" {
		l.wake(p.displaced)
	}
}

// Displaced says that a node which yields is to give up its place.
func (l *Limiter) Displaced(node string, rule *gate.Rule) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pools[rule.UID]
	return p != nil && p.displaced == node
}
