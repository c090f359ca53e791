package task

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// member is a node that a test in pairs is due on, or that can serve as a partner.
type member struct {
	turn[*TestNeed]
	evidence
	// last is the latest task of the node's attempt, or of those in which it has served.
	last *Task
}

func (m *member) due() bool { return m.need.State.Due() }

func (m *member) suspect() bool { return len(m.runs) > 0 }

// group is the nodes that may be tested with each other.
type group struct {
	*planner
	id      CheckID
	members map[string]*member
	// free has those that can start now, longest held first. coming counts due nodes that are not ready yet.
	free   []*member
	coming int
}

func (p *planner) planPairs() {
	for _, rule := range p.Rules {
		for _, check := range rule.Spec.Checks {
			if check.Test != nil && check.Test.Pair != nil {
				p.planPairsOf(rule, check.Name)
			}
		}
	}
}

func (p *planner) planPairsOf(rule *gate.Rule, check string) {
	id := CheckID{rule.UID, check}
	before, given := p.Ledger.adviceOn(id)
	if !slices.Contains(p.MayTest, rule) {
		if given {
			p.plan.Advice[id] = before
		}
		return
	}
	p.plan.Advice[id] = Advice{Keep: map[string]bool{}, Alone: map[string]time.Time{}}
	groups := p.groupsOf(id)
	for _, labels := range slices.Sorted(maps.Keys(groups)) {
		g := groups[labels]
		g.pair()
		g.advise(before)
	}
	for node := range before.Alone {
		if p.plan.Advice[id].Alone[node].IsZero() {
			p.plan.Wake[node] += "not alone"
		}
	}
}

// groupsOf leaves out the idle nodes in service, of which there may be thousands, unless some node is due.
func (p *planner) groupsOf(id CheckID) map[string]*group {
	groups := map[string]*group{}
	for _, untainted := range []bool{false, true} {
		for _, node := range p.Nodes {
			for i := range node.Tests {
				need := &node.Tests[i]
				if need.Untainted != untainted || need.id() != id || untainted && groups[need.Group] == nil {
					continue
				}
				if groups[need.Group] == nil {
					groups[need.Group] = &group{planner: p, id: id, members: map[string]*member{}}
				}
				groups[need.Group].add(node, need)
			}
		}
	}
	return groups
}

func (g *group) add(node *Node, need *TestNeed) {
	m := &member{turn: turn[*TestNeed]{node, need, need.HeldSince}, last: g.Ledger.latest(node.Name, node.attempt(need))}
	ready := g.mayTest(node, need)
	switch {
	case need.State == gate.TestFailed:
		return
	case m.due():
		m.evidence = g.Ledger.evidenceAgainst(&need.Entry)
		behind := m.suspect() && !need.State.UnderWay() && need.Lacks != m.lacks()
		if behind {
			g.plan.Wake[node.Name] += "lacks " + m.lacks()
		}
		ready = ready && need.State == gate.TestQueued && !behind && (m.last == nil || m.last.Name == need.Task)
	default:
		ready = ready && need.Spare && g.hasCome(afterSetback(m.last, need.PodSpec))
	}
	if need.State == gate.TestWaiting && m.last == nil && !m.suspect() {
		// A node that is stuck on something else must not keep every new node from its work.
		if !g.hasCome(need.Entry.DueAt.Add(need.Spec.TimeoutOrDefault())) {
			g.coming++
		}
		return
	}
	g.members[node.Name] = m
	if ready {
		g.free = append(g.free, m)
	}
}

// pair starts the runs that clear partners first, as a verdict waits for them.
func (g *group) pair() {
	slices.SortFunc(g.free, func(a, b *member) int { return longestFirst(a.turn, b.turn) })
	seekers := slices.DeleteFunc(slices.Clone(g.free), func(m *member) bool { return !m.due() })
	for _, suspect := range seekers {
		g.clearPartners(suspect)
	}
	g.free = slices.DeleteFunc(g.free, g.rests)
	waiting := 0
	for _, m := range seekers {
		switch {
		case g.occupied[m.node.Name] || g.rests(m):
		case !g.hasRoom(m):
			waiting++
		default:
			g.run(m, g.partnerFor(m), m.need.Entry.Cause.Words())
		}
	}
	queue := g.plan.Queues[g.id]
	queue.Waiting += waiting
	g.plan.Queues[g.id] = queue
}

func (g *group) hasRoom(m *member) bool {
	return g.plan.Queues[g.id].Taken < m.need.Spec.MaxConcurrentOrDefault()
}

// clearPartners has those of a suspect's partners run with other nodes on which no run is due. Each does so at most
// once for each failure of the suspect, or a broken test would run for ever.
func (g *group) clearPartners(suspect *member) {
	witnesses := suspect.witnesses()
	fit := func(m *member) bool {
		hasRun := !m.due() && m.last != nil && m.last.Status.Phase == v1alpha1.TaskFailed && EndedAt(m.last).After(suspect.lastFailure())
		return !g.occupied[m.node.Name] && !m.suspect() && !hasRun
	}
	for _, name := range witnesses {
		witness := g.members[name]
		if witness == nil || witness.due() || !fit(witness) || !slices.Contains(g.free, witness) || !g.hasRoom(witness) {
			continue
		}
		other := g.best(witness, fit, func(m *member) bool { return slices.Contains(witnesses, m.node.Name) })
		g.run(witness, other, "node "+name+" has failed with node "+suspect.node.Name+", and this tells whose fault that was")
	}
}

// rests says that a node has had its runs, and that no further one would tell anything yet.
func (g *group) rests(m *member) bool {
	if m.failed < fewestRuns {
		return false
	}
	partnerRuns := slices.ContainsFunc(m.tried, func(name string) bool { return g.occupied[name] })
	return !m.wantsClearedPartner() && (partnerRuns || !g.backedOff(m))
}

func (g *group) backedOff(m *member) bool { return g.hasCome(m.lastFailure().Add(backOff(m.failed))) }

// wantsClearedPartner says that a run with one would either clear the node too, or count for most against it.
func (m *member) wantsClearedPartner() bool { return len(m.cleared) > 0 && len(m.afterPass) == 0 }

// accepts says whether a node may run with another now.
func (g *group) accepts(m, other *member) bool {
	name := other.node.Name
	switch {
	case !slices.Contains(m.tried, name):
		return m.failed < fewestRuns || g.backedOff(m)
	case slices.Contains(m.cleared, name):
		return m.failed < fewestRuns || len(m.afterPass) == 0 || g.backedOff(m)
	}
	present := slices.DeleteFunc(slices.Clone(m.tried), func(name string) bool { return g.members[name] == nil })
	return len(present) == len(g.members)-1 && g.backedOff(m)
}

// partnerFor returns nil if the node must wait for one.
func (g *group) partnerFor(m *member) *member {
	fit := func(other *member) bool {
		return !g.occupied[other.node.Name] && g.accepts(m, other) && g.accepts(other, m)
	}
	return g.best(m, fit, func(other *member) bool {
		if m.wantsClearedPartner() && len(m.tried) >= fewestPartners {
			return slices.Contains(m.cleared, other.node.Name)
		}
		return !slices.Contains(m.tried, other.node.Name)
	})
}

// best returns the free node that a run with m costs least, or nil. Those that are preferred come first.
func (g *group) best(m *member, fit, preferred func(*member) bool) (best *member) {
	var least [3]int64
	for _, other := range g.free {
		if other == m || !fit(other) {
			continue
		}
		cost := [3]int64{1, other.cost(), 0}
		if justTried := m.last != nil && m.last.Spec.Partner == other.node.Name; justTried && m.due() {
			cost[0] = 2
		} else if preferred(other) {
			cost[0] = 0
		}
		if other.last != nil {
			cost[2] = EndedAt(other.last).Unix() // Nodes take turns.
		}
		if best == nil || slices.Compare(cost[:], least[:]) < 0 {
			best, least = other, cost
		}
	}
	return best
}

// cost is least for a node that needs a run anyway. Two suspects tell least about each other.
func (m *member) cost() int64 {
	switch {
	case m.suspect():
		return 3
	case m.due():
		return 0
	case !m.need.Untainted:
		return 1
	}
	return 2
}

// run starts a task, if there is a partner. A rank 0 that fails at once gives no result, as rank 1 never starts.
// So a node whose last run had no result takes the other rank, and otherwise the more suspect one is rank 1.
func (g *group) run(first, second *member, cause string) {
	if second == nil {
		return
	}
	if cmp.Or(cmp.Compare(first.stalledAsFirst(), second.stalledAsFirst()), cmp.Compare(first.failed, second.failed)) > 0 {
		first, second = second, first
	}
	t := g.newTest(first.node, first.need)
	t.Status.Cause = cause
	t.Spec.Partner = second.node.Name
	t.Spec.Test.Partner = &v1alpha1.PartnerTurn{
		NodeUID: second.node.UID, MachineType: second.node.MachineType, BootID: second.node.BootID,
		TestTurn: g.nextTurn(second.node, second.need),
	}
	g.createTest(t)
}

func (m *member) stalledAsFirst() int32 {
	if m.last == nil || SeenFromPartner(m.last) {
		return 0
	}
	return setbacksUpTo(m.last, m.need.PodSpec)
}
