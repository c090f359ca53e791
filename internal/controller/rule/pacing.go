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
	// A run of burstLength changes with no pause of burstGap is a burst. Status then waits for its end, or for
	// burstInterval.
	burstLength   = 20
	burstGap      = time.Second
	burstInterval = 15 * time.Second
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
	wroteAt, syncingSince   time.Time
}

// changed notes a change of the rule's counts, and says whether it is the first since they were read.
func (p *pacing) changed(now time.Time) (first bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.lastChange) >= burstGap {
		p.run = 0
	}
	p.run, p.lastChange = p.run+1, now
	first = p.firstChange.IsZero()
	if first {
		p.firstChange = now
	}
	return first
}

// reading must come before the counts are read, so that no change goes unnoticed.
func (p *pacing) reading() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.firstChange = time.Time{}
}

func (p *pacing) wrote(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wroteAt = now
}

// due returns the earliest moment for the next write.
func (p *pacing) due(problems []gate.Problem, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	moments := []time.Time{p.wroteAt.Add(writeInterval), p.firstChange.Add(gathering)}
	if p.run >= burstLength {
		ends := []time.Time{p.lastChange.Add(burstGap), p.firstChange.Add(burstInterval)}
		moments = append(moments, slices.MinFunc(ends, time.Time.Compare))
	}
	syncing := slices.ContainsFunc(problems, func(problem gate.Problem) bool {
		return problem.Reason == v1alpha1.ReasonWatchNotSynced || problem.Reason == v1alpha1.ReasonWatchFailed
	})
	if !syncing {
		p.syncingSince = time.Time{}
	} else if p.syncingSince.IsZero() {
		p.syncingSince = now
	}
	return slices.MaxFunc(append(moments, p.syncingSince.Add(syncGrace)), time.Time.Compare)
}
