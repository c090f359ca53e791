package gate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Memory is what one decision about a node hands to the next. It holds what was seen, never what was
// written, so it is right whether a plan is stored, refused or thrown away. It is never changed in
// place. The zero value knows nothing, and losing it is safe: timers start again.
type Memory struct {
	rules      []ruleMemory
	heartbeats []heartbeat
}

// ruleMemory is the part of a Memory that belongs to one rule.
type ruleMemory struct {
	uid    types.UID
	streak streak
	// failure is the streak in which the node has definitely failed, under a rule with a repair.
	failure streak
	// failures is nil unless the rule has a quarantine. A decision changes only its own copy.
	failures *failureMemory
	lastPass *basis
	reboot   *reboot
}

func (m *ruleMemory) empty() bool { return *m == ruleMemory{uid: m.uid} }

// streak says since when a node has had one outcome under one generation of a rule.
type streak struct {
	outcome Outcome
	// asksToStay makes releaseAfter count from when only a limited cause is left.
	asksToStay bool
	// besideTest makes holdAfter count from when the node failed more than a test that would evict its work.
	besideTest bool
	generation int64
	since      time.Time
}

// RestartTimers returns the memory with releaseAfter, holdAfter and repair.after started again for the chosen rules.
// It is for a caller that has missed versions of the node.
func (m Memory) RestartTimers(chosen func(types.UID) bool) Memory {
	m.rules = slices.Clone(m.rules)
	for i := range m.rules {
		if chosen(m.rules[i].uid) {
			m.rules[i].streak = streak{}
			m.rules[i].failure = streak{}
		}
	}
	return m
}

func (m Memory) of(uid types.UID) ruleMemory {
	for _, remembered := range m.rules {
		if remembered.uid == uid {
			return remembered
		}
	}
	return ruleMemory{uid: uid}
}

// streak continues the last one if it can. An edit or an outage starts it again, as
// the node has not been watched under these requirements all along.
func (d *decision) streak(r *ruling) streak {
	if r.Rule.Spec.ReleaseAfter == nil && r.holdAfter() == nil {
		return streak{}
	}
	return d.continued(r.memory.streak, streak{
		outcome: r.Outcome, generation: r.Rule.Generation,
		asksToStay: r.mustAskToStay(), besideTest: r.withoutTests == Fail && r.testWouldEvict(),
	})
}

func (d *decision) continued(last, next streak) streak {
	next.since = last.since
	if next != last || last.since.Before(d.facts.WatchingSince) {
		next.since = d.now
	}
	return next
}
