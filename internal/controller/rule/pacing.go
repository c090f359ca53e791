package rule

import (
	"slices"
	"sync"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// One write of a full status costs the API server as much as dozens of node patches.
const (
	// writeInterval is the least time between two writes of a rule's status.
	writeInterval = time.Second
	// gathering lets changes that come together share a write, and shows whether a burst has begun.
	gathering = 250 * time.Millisecond
	// slowestInterval is the time between two writes of a status that lists fullList nodes, while changes go on.
	// A shorter list is written more often. With the writes themselves, a change shows within 15 s.
	slowestInterval = 13500 * time.Millisecond
	fullList        = 500
	// quiet is a pause in the changes after which the status is written at once.
	quiet = 5 * time.Second
	// A run of burstLength changes with no pause of burstGap is a burst. Status then waits for its end, or for
	// slowestInterval.
	burstLength = 20
	burstGap    = time.Second
	// burstList is how many nodes a status lists during a burst, if it cannot list them all anyway.
	burstList = 20
	// syncGrace is how long a watch may take to sync, or to recover, before the rule says so. Without it, Ready
	// would blink at every restart.
	syncGrace = 5 * time.Second
)

// pacing says when a rule's status may be written next.
type pacing struct {
	mu sync.Mutex
	// firstChange is the first since the counts were last read, or zero. run counts those since the last pause.
	firstChange, lastChange time.Time
	run                     int
	// afterQuiet says that firstChange was the first for a while.
	afterQuiet            bool
	wroteAt, syncingSince time.Time
}

// changed notes a change of the rule's counts, and says whether it is the first since they were read.
func (p *pacing) changed(now time.Time) (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.lastChange) >= burstGap {
		p.run = 0
	}
	first = p.firstChange.IsZero()
	if first {
		p.firstChange, p.afterQuiet = now, now.Sub(p.lastChange) >= quiet
	}
	p.run, p.lastChange = p.run+1, now
	return first
}

// reading must come before the counts are read, so that no change goes unnoticed.
func (p *pacing) reading() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.firstChange = time.Time{}
}

// owe has the status written again when the burst ends, even if nothing more changes.
func (p *pacing) owe(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.firstChange, p.afterQuiet = now, true
}

// inBurst says that a burst is going on.
func (p *pacing) inBurst(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run >= burstLength && now.Sub(p.lastChange) < burstGap
}

func (p *pacing) wrote(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wroteAt = now
}

// nextStatus is what pacing needs to know of the status that is to be written.
type nextStatus struct {
	// listed is the number of nodes in its lists.
	listed int
	// urgent says that one of its conditions has turned.
	urgent   bool
	problems []gate.Problem
}

// due returns the earliest moment for the next write.
func (p *pacing) due(next nextStatus, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	moments := []time.Time{p.wroteAt.Add(writeInterval)}
	if !next.urgent && !p.firstChange.IsZero() {
		moments = append(moments, p.firstChange.Add(gathering))
		if p.run >= burstLength {
			moments = append(moments, earlier(p.lastChange.Add(burstGap), p.firstChange.Add(slowestInterval)))
		}
		if !p.afterQuiet {
			interval := slowestInterval * time.Duration(min(next.listed, fullList)) / fullList
			moments = append(moments, earlier(p.lastChange.Add(quiet), p.wroteAt.Add(interval)))
		}
	}
	syncing := slices.ContainsFunc(next.problems, func(problem gate.Problem) bool {
		return problem.Reason == v1alpha1.ReasonWatchNotSynced || problem.Reason == v1alpha1.ReasonWatchFailed
	})
	if !syncing {
		p.syncingSince = time.Time{}
	} else if p.syncingSince.IsZero() {
		p.syncingSince = now
	}
	return slices.MaxFunc(append(moments, p.syncingSince.Add(syncGrace)), time.Time.Compare)
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
