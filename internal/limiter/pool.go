package limiter

import (
	"cmp"
	"container/list"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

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
	// yielders has, by rank, the schedulable nodes that would give up their places. displaced is one that is to.
	yielders  [RankBusy + 1]sets.Set[string]
	displaced string
}

func newPool() *pool {
	p := &pool{members: map[string]member{}, lines: map[Claim]*list.List{}}
	for rank := range p.yielders {
		p.yielders[rank] = sets.New[string]()
	}
	return p
}

type member struct {
	standing
	// inLine is set while the node waits.
	inLine *list.Element
}

// standing is what a node has, or wants, of a rule's places.
type standing struct {
	claim                         Claim
	held, reserved, waits, yields bool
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
	p.yielders[before.claim.Rank].Delete(node)
	if s.held && s.yields && !s.claim.Unschedulable {
		p.yielders[s.claim.Rank].Insert(node)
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

// next returns the node that has waited longest, of those for which there is room. Schedulable ones go first, and
// then those of a lower rank.
func (p *pool) next() (node string, found bool) {
	var best Claim
	var oldest waiter
	for claim, line := range p.lines {
		first := line.Front().Value.(waiter)
		order := Claim{Unschedulable: claim.Unschedulable, Rank: claim.Rank}
		before := oldest.node == "" || cmp.Or(order.compare(best), cmp.Compare(first.ticket, oldest.ticket)) < 0
		if before && p.usage.Room(p.rule, claim) > 0 {
			best, oldest = order, first
		}
	}
	return oldest.node, oldest.node != ""
}

// toDisplace returns a node whose place a waiting one has a better claim to, or nothing. None goes in vain.
func (p *pool) toDisplace() string {
	for claim := range p.lines {
		without, last := p.usage, sets.Set[string](nil)
		for rank := claim.Rank + 1; rank <= RankBusy && !claim.Unschedulable; rank++ {
			if without.Held.Schedulable -= p.yielders[rank].Len(); p.yielders[rank].Len() > 0 {
				last = p.yielders[rank]
			}
		}
		switch {
		case last == nil || without.Room(p.rule, claim) == 0:
		case last.Has(p.displaced):
			return p.displaced
		default:
			return slices.Max(last.UnsortedList())
		}
	}
	return ""
}
