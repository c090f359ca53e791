package limiter

import (
	"container/list"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// pool is the places of one rule.
type pool struct {
	rule *gate.Rule
	// proven is the digest of the last requirements that a node has met.
	proven string
	// usage counts reserved places as held.
	usage Usage
	// members has the nodes in service that have a place or want one, so it is empty in a healthy cluster.
	members map[string]member
	// lines have a waiter for each node that waits, oldest first. tickets counts those that have joined one.
	lines   map[Claim]*list.List
	tickets uint64
}

type member struct {
	standing
	// inLine is set while the node waits.
	inLine *list.Element
}

// standing is what a node has, or wants, of a rule's places.
type standing struct {
	claim                 Claim
	held, reserved, waits bool
	// asksToStay is a node that is held without a place, and has had no answer yet.
	asksToStay bool
	// unproven is a node whose verdict changes once the rule is proven.
	unproven bool
}

type waiter struct {
	node   string
	ticket uint64
}

func (p *pool) isProven() bool { return p.proven == p.rule.Requirements }

func (p *pool) set(node string, s standing) {
	before := p.members[node]
	next := member{standing: s}
	if keepsTurn := s.waits && before.waits && before.claim == s.claim; keepsTurn {
		next.inLine = before.inLine
	} else {
		p.leaveLine(before)
		next.inLine = p.joinLine(node, s)
	}
	p.count(before.standing, -1)
	p.count(s, 1)
	if s == (standing{claim: s.claim}) {
		delete(p.members, node)
	} else {
		p.members[node] = next
	}
}

func (p *pool) count(s standing, sign int) {
	if s.held || s.reserved {
		p.usage.Held.Add(s.claim.Unschedulable, sign)
	}
}

func (p *pool) joinLine(node string, s standing) *list.Element {
	if !s.waits {
		return nil
	}
	if p.lines[s.claim] == nil {
		p.lines[s.claim] = list.New()
	}
	p.tickets++
	return p.lines[s.claim].PushBack(waiter{node, p.tickets})
}

func (p *pool) leaveLine(m member) {
	if !m.waits {
		return
	}
	line := p.lines[m.claim]
	line.Remove(m.inLine)
	if line.Len() == 0 {
		delete(p.lines, m.claim)
	}
}

// next returns the node that has waited longest, of those for which there is room. Schedulable ones go first.
func (p *pool) next() (node string, found bool) {
	for _, unschedulable := range []bool{false, true} {
		var oldest waiter
		for claim, line := range p.lines {
			first := line.Front().Value.(waiter)
			older := oldest.node == "" || first.ticket < oldest.ticket
			if claim.Unschedulable == unschedulable && older && p.usage.Room(p.rule, claim) > 0 {
				oldest = first
			}
		}
		if oldest.node != "" {
			return oldest.node, true
		}
	}
	return "", false
}
