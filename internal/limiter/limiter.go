package limiter

import (
	"container/list"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Limiter keeps concurrent workers within each rule's maxHeld. A worker reserves a place before it writes a
// hold, and commits what is stored when its pass ends. A place that comes free is reserved for the node that has
// waited longest, which is then woken. So a node that cannot be written goes to the back of the line.
type Limiter struct {
	// counted says that every node has been committed under this version of a rule. Until then there is no room.
	counted func(*gate.Rule) bool
	// wake runs under the lock, and must only enqueue.
	wake func(node string)

	mu    sync.Mutex
	pools map[types.UID]*pool
}

// pool is the places of one rule.
type pool struct {
	rule *gate.Rule
	// usage counts reserved places as held.
	usage Usage
	// members has the selected nodes in service.
	members map[string]member
	// The lines have the names of waiting nodes, oldest first.
	schedulableLine, unschedulableLine list.List
}

type member struct {
	unschedulable, held, reserved bool
	// inLine is set while the node waits.
	inLine *list.Element
}

// New returns a limiter that knows no rule.
func New(counted func(*gate.Rule) bool, wake func(node string)) *Limiter {
	return &Limiter{counted: counted, wake: wake}
}

// SetRules says which rules exist. An edited rule keeps its places.
func (l *Limiter) SetRules(rules []*gate.Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pools := map[types.UID]*pool{}
	for _, rule := range rules {
		if rule.Spec.MaxHeld == nil {
			continue
		}
		p := l.pools[rule.UID]
		if p == nil {
			p = &pool{members: map[string]member{}}
		}
		p.rule, pools[rule.UID] = rule, p
	}
	l.pools = pools
}

// Reserve takes a place for a node that waits under a verdict, until its next Commit or Release.
func (l *Limiter) Reserve(node string, v *gate.Verdict) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pools[v.Rule.UID]
	if p == nil || p.rule != v.Rule || !l.counted(p.rule) {
		return false
	}
	// A place that the node has is weighed again: adoptions may have used up the room since.
	before, known := p.members[node]
	others := p.usage
	if !known {
		others.InService++
	}
	if before.held || before.reserved {
		others.Held.Add(before.unschedulable, -1)
	}
	if !others.HasRoom(p.rule, v.Unschedulable) {
		return false
	}
	p.set(node, member{unschedulable: v.Unschedulable, reserved: true}, false)
	return true
}

// Commit notes how a node is stored; a deleted one has no verdicts. It ends the node's reservations, unless the
// caller is unsure whether its write was stored.
func (l *Limiter) Commit(node string, verdicts []gate.Verdict, unsure bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for uid, p := range l.pools {
		before := p.members[node]
		v := gate.VerdictOf(verdicts, uid)
		keepsPlace := unsure && before.reserved
		switch {
		case v != nil && v.Deferred:
		case v != nil && v.Selected && !v.Joining:
			waits := v.State == gate.StateWaiting && !keepsPlace
			p.set(node, member{unschedulable: v.Unschedulable, held: v.Held, reserved: keepsPlace}, waits)
		case !keepsPlace:
			p.remove(node)
		}
		l.offer(p)
	}
}

// Release ends the reservations of a node whose write has turned out not to be stored.
func (l *Limiter) Release(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.pools {
		if m := p.members[node]; m.reserved {
			m.reserved = false
			p.set(node, m, false)
			l.offer(p)
		}
	}
}

// Offer hands out a rule's free places, once its nodes have been counted.
func (l *Limiter) Offer(rule *gate.Rule) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.pools[rule.UID]; p != nil {
		l.offer(p)
	}
}

func (l *Limiter) offer(p *pool) {
	for _, unschedulable := range []bool{false, true} {
		line := p.line(unschedulable)
		for line.Len() > 0 && p.usage.HasRoom(p.rule, unschedulable) && l.counted(p.rule) {
			node := line.Front().Value.(string)
			p.set(node, member{unschedulable: unschedulable, reserved: true}, false)
			l.wake(node)
		}
	}
}

func (p *pool) line(unschedulable bool) *list.List {
	if unschedulable {
		return &p.unschedulableLine
	}
	return &p.schedulableLine
}

func (p *pool) set(node string, m member, waits bool) {
	before := p.members[node]
	if waits && before.inLine != nil && before.unschedulable == m.unschedulable {
		return // It keeps its turn.
	}
	p.remove(node)
	m.inLine = nil
	if waits {
		m.inLine = p.line(m.unschedulable).PushBack(node)
	}
	p.members[node] = m
	p.count(m, 1)
}

func (p *pool) remove(node string) {
	m, known := p.members[node]
	if !known {
		return
	}
	if m.inLine != nil {
		p.line(m.unschedulable).Remove(m.inLine)
	}
	delete(p.members, node)
	p.count(m, -1)
}

func (p *pool) count(m member, sign int) {
	p.usage.InService += sign
	if m.held || m.reserved {
		p.usage.Held.Add(m.unschedulable, sign)
	}
}
