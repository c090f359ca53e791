package task

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// confront gives each suspect a run with a witness, which either clears it or counts against it, or finds it one.
func (g *group) confront(suspects []*member) {
	if len(suspects) == 0 {
		return
	}
	since := slices.MinFunc(suspects, func(a, b *member) int { return a.lastCounted().Compare(b.lastCounted()) }).lastCounted()
	var witnesses []*member
	for _, m := range g.spares {
		if m.passed = g.Ledger.lastPass(m.node.Name, m.node.UID, m.need.PodSpec, g.Now); m.passed.After(since) {
			witnesses = append(witnesses, m)
		}
	}
	for _, m := range suspects {
		fit := func(other *member) bool {
			return m.admits(other.node.Name, other.passed) && !m.cameToNothingWith(other)
		}
		if g.hasRoom(m) {
			g.run(m, m.best(fit, witnesses), m.need.Entry.Cause.Words())
		}
	}
	for _, m := range suspects {
		if m.free && m.failed >= likelyBad && len(g.spares) > 0 && g.hasRoom(m) && !g.awaitsWitness(m) {
			g.makeWitness(m)
		}
	}
}

// makeWitness has one of a suspect's partners, on which no run is due, run with another node. Each does so at most
// once for each failure of the suspect, or a broken test would run for ever.
func (g *group) makeWitness(suspect *member) {
	fit := func(m *member) bool {
		hasFailed := !m.due() && m.last != nil && m.last.Status.Phase == v1alpha1.TaskFailed
		hasHadItsRun := hasFailed && EndedAt(m.last).After(suspect.lastFailure())
		return !m.suspect() && !hasHadItsRun
	}
	partners := slices.DeleteFunc(g.unclearedPartners(suspect), func(m *member) bool { return !fit(m) })
	if len(partners) == 0 {
		return
	}
	m := slices.MinFunc(partners, func(a, b *member) int { return cmp.Compare(a.doubtsBy(nil).runs, b.doubtsBy(nil).runs) })
	var least *doubts
	for _, other := range g.spares {
		if (least == nil || *least != doubts{}) && other != m && other.free && fit(other) {
			if d := other.doubtsBy(m); least == nil || d.compare(*least) < 0 {
				least = &d
			}
		}
	}
	leastDoubted := func(other *member) bool {
		return fit(other) && (least == nil || other.doubtsBy(m).compare(*least) <= 0)
	}
	g.run(m, m.best(leastDoubted, g.seekers, g.spares),
		"node "+m.node.Name+" has failed with node "+suspect.node.Name+", and this tells whose fault that was")
}

// doubts are the runs that a node has failed with no suspect in them. A bad node in service is never held for that. So
// the least doubted make witnesses, and try each other in turn, or bad ones could spoil every such run.
type doubts struct {
	runs int
	// together is when the last one with a certain partner ended.
	together time.Time
}

func (d doubts) compare(other doubts) int {
	return cmp.Or(d.together.Compare(other.together), cmp.Compare(d.runs, other.runs))
}

// doubtsBy takes nil for no partner.
func (m *member) doubtsBy(partner *member) (d doubts) {
	failedAsSpares := func(p *Packed) bool {
		return p.phase() == v1alpha1.TaskFailed && p.partner != nil && p.partner.Attempt == 0 && p.like.Spec.Test.Attempt == 0
	}
	for _, t := range m.group.Ledger.onNode(m.node.Name, failedAsSpares) {
		if t.Spec.NodeUID == m.node.UID && t.Spec.Test.PodSpec == m.need.PodSpec {
			d.runs++
			if partner != nil && t.Spec.Partner == partner.node.Name {
				d.together = latest(d.together, EndedAt(t))
			}
		}
	}
	return d
}

// unclearedPartners returns those of a suspect that are free and need no run, and that a pass would make witnesses.
func (g *group) unclearedPartners(suspect *member) (partners []*member) {
	for _, run := range suspect.evidence {
		m := g.members[run.Partner]
		if m != nil && m.free && !m.due() && !suspect.hasWitness(run.Partner) && !suspect.admits(run.Partner, m.passed) {
			partners = append(partners, m)
		}
	}
	return partners
}

// awaitsWitness says that one of a suspect's partners is in a run, and may well be a witness afterwards.
func (g *group) awaitsWitness(suspect *member) bool {
	return slices.ContainsFunc(suspect.evidence, func(run record.FailedRun) bool {
		m := g.members[run.Partner]
		return m != nil && m.busy && m.failed < likelyBad && !suspect.hasWitness(run.Partner)
	})
}
