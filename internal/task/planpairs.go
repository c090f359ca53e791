package task

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const (
	// likelyBad is after how many failed runs others are run for a node's sake. One may be a flake, or the partner's fault.
	likelyBad = 2
	// mostInARow is how many runs a node may fail before it backs off. One with a witness never waits.
	mostInARow = 3
)

// member is a node that a test in pairs is due on, or that can serve as a partner.
type member struct {
	turn[*TestNeed]
	evidence
	group *group
	// failed counts the failed runs, also those that the entry has dropped.
	failed int32
	// last is the latest task of the node's attempt, or of those in which it has served.
	last *Task
	// free says that it can start now, and busy that it has a run, or a result that the gate has yet to take.
	free, busy bool
	// passed is set only for a possible witness.
	passed time.Time
}

func (m *member) due() bool { return m.need.State.Due() }

func (m *member) suspect() bool { return len(m.evidence) > 0 }

// group is the nodes that may be tested with each other.
type group struct {
	*planner
	id      CheckID
	members map[string]*member
	// seekers and spares were free when the pass began. A run is due on the seekers.
	seekers, spares []*member
	// available counts the members that are free or busy, and coming the due nodes that are not ready yet.
	available, coming int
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
	var line []*member
	for _, labels := range slices.Sorted(maps.Keys(groups)) {
		line = append(line, groups[labels].lineUp()...)
	}
	p.startPairs(id, line)
	for _, g := range groups {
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
	if need.State == gate.TestFailed {
		return
	}
	m := &member{
		turn: turn[*TestNeed]{node, need, need.HeldSince}, evidence: need.Entry.Runs, group: g,
		last: g.Ledger.latest(node.Name, node.attempt(need)), busy: g.occupied[node.Name],
	}
	if m.suspect() {
		m.failed = need.Entry.Attempt - 1
	}
	m.yield()
	switch {
	case need.State == gate.TestWaiting && m.last == nil && !m.suspect():
		// A node that is stuck on something else must not keep every new node from its work.
		if !g.hasCome(need.Entry.DueAt.Add(need.Spec.TimeoutOrDefault())) {
			g.coming++
		}
		return
	case m.due():
		m.busy = m.busy || need.State.UnderWay() || m.last != nil && m.last.Name != need.Task
		m.free = !m.busy && need.State == gate.TestQueued
	default:
		m.free = need.Spare && g.mayTest(node, need) && g.hasCome(afterSetback(m.last, need.PodSpec))
	}
	g.enrol(m)
}

// yield sends a node whose runs lead nowhere to the back of the line, or a group that is cut off would keep all places.
func (m *member) yield() {
	if m.failed >= mostInARow {
		m.since = m.lastFailure()
	}
	if m.due() && setbacksUpTo(m.last, m.need.PodSpec) > 0 {
		m.since = EndedAt(m.last)
	}
}

func (g *group) enrol(m *member) {
	g.members[m.node.Name] = m
	if m.free || m.busy {
		g.available++
	}
	if m.free && m.due() {
		g.seekers = append(g.seekers, m)
	} else if m.free {
		g.spares = append(g.spares, m)
	}
}

// lineUp starts the runs that bring a verdict nearer, as other nodes are held for them. It returns who else wants one.
func (g *group) lineUp() []*member {
	if len(g.seekers) > 0 && g.hasRoom(g.seekers[0]) {
		slices.SortFunc(g.seekers, inLine)
		g.confront(slices.DeleteFunc(slices.Clone(g.seekers), func(m *member) bool { return !m.suspect() }))
	}
	g.seekers = slices.DeleteFunc(g.seekers, g.rests)
	return g.seekers
}

// startPairs has one line for all of a test's groups, as they share its places.
func (p *planner) startPairs(id CheckID, line []*member) {
	if len(line) > 0 && line[0].group.hasRoom(line[0]) {
		slices.SortFunc(line, inLine)
	}
	waiting := 0
	for _, m := range line {
		switch g := m.group; {
		case !m.free:
		case !g.hasRoom(m):
			waiting++
		default:
			fit := func(other *member) bool { return g.accepts(m, other) && g.accepts(other, m) }
			g.run(m, m.best(fit, g.seekers, g.spares), m.need.Entry.Cause.Words())
		}
	}
	p.plan.Queues[id] = Queue{Taken: p.plan.Queues[id].Taken, Waiting: waiting}
}

func inLine(a, b *member) int { return longestFirst(a.turn, b.turn) }

func (g *group) hasRoom(m *member) bool {
	return g.plan.Queues[g.id].Taken < m.need.Spec.MaxConcurrentOrDefault()
}

// rests says that a run with any but a witness would tell little now, and only cast doubt on one more node.
func (g *group) rests(m *member) bool {
	return m.failed >= mostInARow && !g.backedOff(m) || m.failed >= likelyBad && g.awaitsWitness(m)
}

func (g *group) backedOff(m *member) bool { return g.hasCome(m.lastFailure().Add(backOff(m.failed))) }

// accepts lets a node run with the same partner again only if there is no other.
func (g *group) accepts(m, other *member) bool {
	if !m.tried(other.node.Name) {
		return true
	}
	tried := 0
	for i, run := range m.evidence {
		if partner := g.members[run.Partner]; partner != nil && (partner.free || partner.busy) && !m.evidence[:i].tried(run.Partner) {
			tried++
		}
	}
	return tried >= g.available-1 && g.backedOff(m)
}

// best returns the free node that a run with m costs least, or nil. Among equals, nodes take turns.
func (m *member) best(fit func(*member) bool, among ...[]*member) (best *member) {
	var least int
	for _, others := range among {
		for _, other := range others {
			if other == m || !other.free {
				continue
			}
			cost := m.costWith(other)
			if (best == nil || cost < least || cost == least && m.prefers(other, best)) && fit(other) {
				best, least = other, cost
			}
			if best != nil && least == 0 { // The seekers are in order.
				return best
			}
		}
	}
	return best
}

// costWith is least for a node that needs a run anyway. Two suspects tell little about each other.
func (m *member) costWith(other *member) int {
	switch {
	case m.cameToNothingWith(other):
		return 4
	case other.suspect():
		return 3
	case other.due():
		return 0
	case !other.need.Untainted:
		return 1
	}
	return 2
}

// cameToNothingWith says that a due node's last run had no result, which may be that partner's fault.
func (m *member) cameToNothingWith(other *member) bool {
	return m.due() && m.last != nil && m.last.Spec.Partner == other.node.Name
}

// prefers goes first by when each partner was last tried, or a good node could run with the same bad one for ever.
func (m *member) prefers(a, b *member) bool {
	tried := m.lastFailureWith(a.node.Name).Compare(m.lastFailureWith(b.node.Name))
	return cmp.Or(tried, a.lastRun().Compare(b.lastRun()), inLine(a, b)) < 0
}

func (m *member) lastRun() time.Time {
	if m.last == nil {
		return time.Time{}
	}
	return EndedAt(m.last)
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
	first.free, first.busy = false, true
	second.free, second.busy = false, true
}

func (m *member) stalledAsFirst() int32 {
	if m.last == nil || SeenFromPartner(m.last) {
		return 0
	}
	return setbacksUpTo(m.last, m.need.PodSpec)
}
