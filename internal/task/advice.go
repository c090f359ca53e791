package task

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// reserve is how many nodes that have passed a failed run needs, to tell which of its two nodes is the bad one.
const reserve = 2

// Advice is what the planner knows about one test in pairs, and a decision about one node cannot.
type Advice struct {
	// Keep has the nodes that stay held if they pass, as another may need them.
	Keep map[string]bool
	// Alone says since when each node has had no possible partner.
	Alone map[string]time.Time
}

// Advise takes in the planner's advice, which must not be changed afterwards.
func (l *Ledger) Advise(advice map[CheckID]Advice) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advice = advice
}

func (l *Ledger) adviceOn(id CheckID) (advice Advice, given bool) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	advice, given = l.advice[id]
	return advice, given
}

// advise notes who is alone and who is to stay, and wakes the nodes to which that is news.
func (g *group) advise(before Advice) {
	advice := g.plan.Advice[g.id]
	g.keep(advice.Keep)
	for name, m := range g.members {
		switch {
		case m.free && m.due() && g.available == 1:
			if advice.Alone[name] = before.Alone[name]; before.Alone[name].IsZero() {
				advice.Alone[name] = g.Now
				g.plan.Wake[name] += "alone"
			}
		case !m.need.StaysUntil.IsZero() && !advice.Keep[name]:
			g.plan.Wake[name] += "not needed"
		}
	}
}

// keep names the partners of suspects. Once few runs are left to come, it also names a reserve for the last ones: a
// node that is released may have work a moment later.
func (g *group) keep(keep map[string]bool) {
	var running, staying []string
	due, fresh, idle := g.coming, 0, 0
	for name, m := range g.members {
		m.keepPartners(keep)
		switch {
		case m.due() && m.busy:
			due++
			running = append(running, name)
		case m.due():
			due++
			fresh += 1 - min(1, len(m.evidence))
		case m.need.Untainted:
			if idle < reserve && !g.justPassed(m) {
				idle++
			}
		default:
			keep[name] = keep[name] || m.busy
			staying = append(staying, name)
		}
	}
	if due == 0 || fresh >= 2*reserve || idle >= reserve {
		return
	}
	slices.Sort(staying)
	lastRun := due == len(running) && due <= 2
	if len(staying)+idle < reserve && !lastRun {
		staying = append(staying, running...)
	} else {
		staying = staying[:min(len(staying), reserve-idle)]
	}
	for _, name := range staying {
		keep[name] = true
	}
}

// keepPartners includes that of a failed run which the gate has yet to add to the evidence.
func (m *member) keepPartners(keep map[string]bool) {
	for _, run := range m.evidence {
		keep[run.Partner] = true
	}
	if m.due() && m.last != nil && m.last.Status.Phase == v1alpha1.TaskFailed {
		keep[m.last.Spec.Partner] = true
	}
}

// justPassed says that a node may be idle only because it was released a moment ago. If it counted for the reserve,
// its release would lead to that of the next, until none was left.
func (g *group) justPassed(m *member) bool {
	passed := g.Ledger.lastPass(m.node.Name, m.node.UID, m.need.PodSpec, g.Now)
	return g.Now.Before(passed.Add(m.need.Spec.TimeoutOrDefault()))
}
