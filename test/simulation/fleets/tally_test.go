package fleets

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// tally compares what became of machines with the truth.
type tally struct {
	machines, runs int
	// findable counts the bad machines that can be told from the good ones, and found those of them that were.
	bad, findable, found, badReleased int
	// stuck counts the good machines that are left held with no verdict, though they could have passed.
	good, blamed, leftHeld, stuck int
	// foundLate and releasedLate count those whose verdict had to wait for the end of the jobs.
	foundLate, releasedLate int
	// waits is from joining to release, for good machines.
	waits []time.Duration
}

func (t *tally) add(j *joining) {
	t.machines += j.size
	t.runs += j.created[v1alpha1.TaskActionTest]
	goodIn := map[int]int{}
	for _, m := range j.machines {
		goodIn[m.zone] += oneIf(!m.bad())
	}
	for _, m := range j.machines {
		t.foundLate += oneIf(m.bad() && m.node.condemned.After(start.Add(j.workEnds)) && j.busy)
		t.releasedLate += oneIf(!m.bad() && m.releasedAt.After(start.Add(j.workEnds)) && j.busy)
		if m.bad() {
			t.addBad(m, !m.badLink || goodIn[m.zone] >= 2)
			continue
		}
		stillCut := m.zone == cutZone && j.cutUntil.After(j.now)
		t.addGood(m, j.test.Pair == nil || goodIn[m.zone] >= 2 && !stillCut)
	}
}

func (t *tally) addBad(m machine, findable bool) {
	t.bad++
	t.findable += oneIf(findable)
	t.found += oneIf(findable && !m.node.condemned.IsZero())
	t.badReleased += oneIf(!m.node.held)
}

func (t *tally) addGood(m machine, canPass bool) {
	t.good++
	switch {
	case !m.node.condemned.IsZero():
		t.blamed++
	case m.node.held:
		t.leftHeld++
		t.stuck += oneIf(canPass)
	default:
		t.waits = append(t.waits, m.releasedAt.Sub(m.node.CreationTimestamp.Time))
	}
}

func (t *tally) foundShare() float64       { return float64(t.found) / float64(max(1, t.findable)) }
func (t *tally) blamedInThousand() float64 { return 1000 * float64(t.blamed) / float64(t.good) }
func (t *tally) runsForEach() float64      { return float64(t.runs) / float64(t.machines) }

func (t *tally) wait(percent int) float64 {
	if len(t.waits) == 0 {
		return 0
	}
	slices.Sort(t.waits)
	return t.waits[(len(t.waits)-1)*percent/100].Minutes()
}

func (t *tally) String() string {
	return fmt.Sprintf("%d machines; %d bad, found %d of %d (%.1f%%), released %d; blamed %d (%.3f in 1,000); "+
		"%.2f runs for each; good left held %d, stuck %d; wait %.1f min, 99%% within %.0f; after the jobs: %d found, %d released",
		t.machines, t.bad, t.found, t.findable, 100*t.foundShare(), t.badReleased, t.blamed, t.blamedInThousand(),
		t.runsForEach(), t.leftHeld, t.stuck, t.wait(50), t.wait(99), t.foundLate, t.releasedLate)
}
