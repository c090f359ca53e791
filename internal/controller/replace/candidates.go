package replace

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// candidate is a node that has a request, or that a rule asks about. It never changes.
type candidate struct {
	uid types.UID
	// requested says that the node has the condition, and hasClaim that a NodeClaim owns it.
	requested, hasClaim bool
	asks                []ask
}

// ask is one rule's answer about a node, unless that is ReplacementNone.
type ask struct {
	rule   *gate.Rule
	answer gate.Replacement
}

func (c *candidate) answer(rule types.UID) gate.Replacement {
	if c != nil {
		for _, a := range c.asks {
			if a.rule.UID == rule {
				return a.answer
			}
		}
	}
	return gate.ReplacementNone
}

func (c *candidate) equal(other *candidate) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.uid == other.uid && c.requested == other.requested && c.hasClaim == other.hasClaim &&
		slices.Equal(c.asks, other.asks)
}

// candidates is what the node controller's decisions have said.
type candidates struct {
	mu     *sync.Mutex
	byName map[string]*candidate
	// passes counts, by rule, the nodes that have passed for the first time and not yet given a replacement back.
	passes map[types.UID]int32
}

func newCandidates() candidates {
	return candidates{mu: &sync.Mutex{}, byName: map[string]*candidate{}, passes: map[types.UID]int32{}}
}

// NodeDecided implements node.Observer.
func (c *Controller) NodeDecided(node *corev1.Node, plan *gate.Plan) {
	before := c.candidates.get(node.Name)
	next := candidate{uid: node.UID, requested: requested(node), hasClaim: claimOf(node) != nil}
	for i := range plan.Verdicts {
		v := &plan.Verdicts[i]
		if !v.Rule.Replaces() {
			continue
		}
		answer := v.Replacement
		if v.Deferred && (before != nil || !next.requested) {
			answer = before.answer(v.Rule.UID)
		}
		if answer != gate.ReplacementNone {
			next.asks = append(next.asks, ask{v.Rule, answer})
		}
		if v.FirstPass && plan.Writes() && !v.NoRoom {
			c.candidates.addPasses(v.Rule.UID, 1)
			c.enqueue(task{rule: v.Rule.Name})
		}
	}
	if next.requested || len(next.asks) > 0 {
		c.update(node.Name, before, new(next))
	} else {
		c.update(node.Name, before, nil)
	}
}

// NodeGone implements node.Observer.
func (c *Controller) NodeGone(name string) { c.update(name, c.candidates.get(name), nil) }

func (c *Controller) update(name string, before, after *candidate) {
	if before.equal(after) {
		return
	}
	c.candidates.set(name, after)
	if before != nil {
		for _, a := range before.asks {
			c.enqueue(task{rule: a.rule.Name})
		}
	}
	c.enqueue(task{node: name})
}

func (cs candidates) get(name string) *candidate {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.byName[name]
}

func (cs candidates) set(name string, c *candidate) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c == nil {
		delete(cs.byName, name)
	} else {
		cs.byName[name] = c
	}
}

func (cs candidates) all() map[string]*candidate {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return maps.Clone(cs.byName)
}

// addPasses returns the new count.
func (cs candidates) addPasses(rule types.UID, n int32) int32 {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	sum := cs.passes[rule] + n
	if sum == 0 {
		delete(cs.passes, rule)
	} else {
		cs.passes[rule] = sum
	}
	return sum
}
