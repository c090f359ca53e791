package fleets

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

var (
	seed     = flag.Uint64("seed", 1, "the seed of all worlds")
	machines = flag.Int("machines", 0, "the least number of machines in each world, in place of a short run's")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // A fleet is small, and makes much garbage.
	os.Exit(m.Run())
}

const forEver = 1000 * time.Hour

var (
	inPairs  = v1alpha1.TestCheck{Pair: &v1alpha1.Pair{SameLabels: v1alpha1.LabelKeys{corev1.LabelTopologyZone}}}
	compared = v1alpha1.TestCheck{Measurements: []v1alpha1.Measurement{{Name: "tflops", MaxBelowPeers: "5%"}}}
)

func inHours(s setting) setting {
	s.trickle = time.Hour
	s.workEnds = 3 * time.Hour
	s.watch = 6 * time.Hour
	return s
}

// inMinutes is for a fault that lasts, under which runs never cease.
func inMinutes(s setting) setting {
	s.trickle = 15 * time.Minute
	s.workEnds = 20 * time.Minute
	s.watch = 25 * time.Minute
	return s
}

// measure plays fleets until they have so many machines. It fails if a good node is stuck.
func measure(t *testing.T, s setting, inShortRun int) *tally {
	t.Helper()
	if *machines > 0 {
		inShortRun = *machines
	}
	all, kinds := &tally{}, [4]tally{}
	for number := uint64(0); all.machines < inShortRun; number++ {
		j, before := newJoining(t, s, *seed, number), *all
		j.play()
		all.add(j)
		kinds[oneIf(j.trickles)*2+oneIf(j.busy)].add(j)
		if all.stuck > before.stuck {
			t.Errorf("%s: %d good nodes are stuck", j.name, all.stuck-before.stuck)
		}
		if missed := all.findable - all.found - (before.findable - before.found); missed > 0 && s.badLinks > 0 {
			t.Errorf("%s: %d bad links are not found", j.name, missed)
		}
	}
	t.Log(all)
	for i, kind := range []string{"at once, idle", "at once, busy", "trickling, idle", "trickling, busy"} {
		if s.size == 0 {
			t.Logf("  %s: %s", kind, &kinds[i])
		}
	}
	return all
}

// wantBlamed allows a short run the one node that its share may round up to.
func wantBlamed(t *testing.T, got *tally, mostInThousand float64) {
	t.Helper()
	if float64(got.blamed) > math.Ceil(mostInThousand*float64(got.good)/1000) {
		t.Errorf("%d of %d good nodes are blamed, want at most %g in 1,000", got.blamed, got.good, mostInThousand)
	}
}

// wantFound allows a short run, which has few bad nodes, two standard errors.
func wantFound(t *testing.T, got *tally, share float64) {
	t.Helper()
	if *machines == 0 {
		share -= 2 * math.Sqrt(share*(1-share)/float64(got.findable))
	}
	if got.found == 0 || got.foundShare() < share {
		t.Errorf("%d of %d bad nodes are found, want %.0f%%", got.found, got.findable, 100*share)
	}
}

func TestBadLinks(t *testing.T) {
	t.Parallel()
	got := measure(t, inHours(setting{test: inPairs, badLinks: 0.02, flakes: 0.02}), 1500)
	wantBlamed(t, got, 0.1)
	if got.found == 0 || got.badReleased > 0 || got.runs > got.machines {
		t.Errorf("want bad links found and none released, in no more runs than nodes: %s", got)
	}
}

func TestSlowNodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name          string
		size          int
		found, blamed float64
	}{
		{"any fleet", 0, 0.9, 1},
		{"5 peers", 6, 0.7, 10},
		{"30 peers", 31, 0.9, 1},
		{"200 peers", 201, 0.9, 0.1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			got := measure(t, inHours(setting{test: compared, slow: 0.02, size: c.size}), 1000)
			wantBlamed(t, got, c.blamed)
			wantFound(t, got, c.found)
		})
	}
}

// An outage begins before the first run in half of the fleets. In the others some nodes may have passed.
func outageFor(least, most time.Duration) func(*rand.Rand) (from, until time.Duration) {
	return func(random *rand.Rand) (from, until time.Duration) {
		from = max(0, between(random, -10*time.Minute, 10*time.Minute))
		return from, from + between(random, least, most)
	}
}

func TestSharedFaults(t *testing.T) {
	t.Parallel()
	lasts, ends := outageFor(forEver, forEver), outageFor(time.Minute, 20*time.Minute)
	for _, c := range []struct {
		name string
		setting
		blamed float64
	}{
		{"broken image", inMinutes(setting{outage: lasts}), 0},
		{"switch", inMinutes(setting{outage: lasts, zones: 4}), 0},
		{"switch comes back", inHours(setting{outage: ends, zones: 4}), 0},
		{"switch comes back, with flakes", inHours(setting{outage: ends, zones: 4, flakes: 0.02}), 0.2},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.test = inPairs
			c.trickle = 15 * time.Minute
			wantBlamed(t, measure(t, c.setting, 300), c.blamed)
		})
	}
}

func TestAGroupThatIsCutOffStarvesNoOther(t *testing.T) {
	s := inHours(setting{test: inPairs, size: 40, zones: 2})
	s.test.MaxConcurrent = new(int32(2))
	s.outage = func(*rand.Rand) (from, until time.Duration) { return 0, forEver }
	s.watch = time.Hour
	j, got := newJoining(t, s, *seed, 0), &tally{}
	j.play()
	if got.add(j); got.leftHeld != s.size/2 {
		t.Errorf("want only the group behind the switch held: %s", got)
	}
}
