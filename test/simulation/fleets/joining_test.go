package fleets

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const (
	// slowSpeed is that of a slow machine, and noise the standard deviation of a run, as a share of its number.
	slowSpeed, noise = 0.85, 0.03
	// cutZone is the one behind the switch that fails.
	cutZone = 0
)

// setting is one kind of world in which new nodes are tested.
type setting struct {
	test v1alpha1.TestCheck
	// These are shares of the machines, and of the runs.
	badLinks, slow, flakes float64
	// size is that of every fleet, whose nodes then join at once. With 0 it is drawn.
	size  int
	zones int
	// outage returns from when and until when every run in cutZone fails.
	outage func(*rand.Rand) (from, until time.Duration)
	// Nodes that trickle in do so over trickle. The jobs of a busy fleet end at workEnds. A fleet is watched for at
	// most watch.
	trickle, workEnds, watch time.Duration
}

// machine is the hidden truth, and what became of it.
type machine struct {
	badLink, slow bool
	zone          int
	node          *node
	releasedAt    time.Time
}

func (m *machine) bad() bool { return m.badLink || m.slow }

// joining is one fleet of new machines.
type joining struct {
	setting
	*cluster
	machines          []machine
	trickles, busy    bool
	cutFrom, cutUntil time.Time
}

// newJoining draws a size from 2 to 500, evenly on a log scale. Of four fleets in a row, each is of another kind.
func newJoining(t testing.TB, s setting, seed, number uint64) *joining {
	random := rand.New(rand.NewPCG(seed, number))
	j := &joining{setting: s, trickles: s.size == 0 && number%2 == 1, busy: number/2%2 == 1}
	if j.size == 0 {
		j.size = int(2 * math.Pow(501.0/2, random.Float64()))
	}
	name := fmt.Sprintf("seed %d, fleet %d (%d nodes, trickles %t, busy %t)", seed, number, j.size, j.trickles, j.busy)
	j.cluster = newCluster(t, name, j, random, v1alpha1.NodeReadinessRuleSpec{Checks: testOf(s.test)})
	if s.outage != nil {
		from, until := s.outage(random)
		j.cutFrom = start.Add(from)
		j.cutUntil = start.Add(until)
	}
	j.machines = make([]machine, j.size)
	for i := range j.machines {
		m := &j.machines[i]
		*m = machine{badLink: random.Float64() < s.badLinks, slow: random.Float64() < s.slow, zone: i % max(1, s.zones)}
		j.after(between(random, 0, s.trickle*time.Duration(oneIf(j.trickles))), func() {
			m.node = j.join(i, strconv.Itoa(m.zone))
		})
	}
	j.at(start.Add(s.workEnds), j.endWork)
	return j
}

func (j *joining) play() {
	next := 0
	j.run(start.Add(j.watch), func() bool {
		for ; next < j.size; next++ {
			if n := j.machines[next].node; n == nil || n.held && n.condemned.IsZero() {
				return false
			}
		}
		return true
	})
}

func (j *joining) endWork() {
	for _, m := range j.machines {
		if m.node != nil && m.node.work != "" {
			j.setWork(m.node, "")
		}
	}
}

func (j *joining) outcome(ranks []*node, began time.Time) (passes bool, message string) {
	speed := 1.0
	for _, n := range ranks {
		m := &j.machines[n.machine]
		if cut := m.zone == cutZone && j.now.After(j.cutFrom) && began.Before(j.cutUntil); cut || m.badLink {
			return false, ""
		}
		if m.slow {
			speed = slowSpeed
		}
	}
	if len(j.test.Measurements) > 0 {
		message = fmt.Sprintf("tflops=%.1f", 700*speed*(1+noise*j.random.NormFloat64()))
	}
	return j.random.Float64() >= j.flakes, message
}

func (j *joining) released(n *node) {
	j.machines[n.machine].releasedAt = j.now
	if j.busy && j.now.Before(start.Add(j.workEnds-2*tick)) {
		j.after(tick, func() { j.setWork(n, "a job") })
	}
}

func (j *joining) tainted(n *node) { j.fail("node %s is held again, after it has passed", n.Name) }

func (j *joining) asked(n *node, action v1alpha1.TaskAction) {
	j.fail("node %s has a request for a %s, which its rule does not make", n.Name, action)
}
