package simulation

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	scenarioLength = 500
	quickSteps     = 20_000
	// upkeepEvery is which seeds give a scenario of upkeep.
	upkeepEvery = 10
	// freezeTimeout is real time. A scenario takes well under a second of it.
	freezeTimeout = 5 * time.Minute
)

var (
	firstSeed  = flag.Uint64("seed", 1, "The seed of the first scenario. Each further one takes the next.")
	steps      = flag.Uint64("steps", quickSteps, "How many steps to take in all.")
	verbose    = flag.Bool("story", false, "Print each scenario with every request and the manager's log.")
	onlyUpkeep = flag.Bool("upkeep", false, "Take only the seeds that give a scenario of upkeep.")
	keepGoing  = flag.Bool("keep-going", false, "Go on after a failure, and print only one line for each.")
)

// mustReach keeps a change of the generator from leaving an invariant with nothing to check.
var mustReach = []string{
	"holds under maxHeld", "holds under holdAfter", "releases under releaseAfter", "unschedulable nodes under maxHeld",
	"holds and releases under daemonSets", "reboots", "rechecks", "quarantines", "holds for checks under holdAfter",
	"holds under the default limit", "holds that came to need a place", "disturbances",
	"replacements", "NodeClaims deleted", "test pods", "tests passed", "test attempts failed", "evaluations",
	"tests with no result", "tests beside work that waitFor allows", "replacements for a test", "replacements given back",
}

var upkeepMustReach = []string{
	"pods of burn-in on nodes in service", "retests that failed", "runs that met work, and had no result",
	"tests preempted", "labels that make a test due", "holds that make a test due", "requests to reboot",
	"requests to replace", "requests withdrawn", "nodes back in service after a reboot", "machines replaced",
	"pods of fabric on nodes in service", "requests for a failure in pairs", "requests for a failed burn-in",
	"tests that failed as Outlier", "requests beside another repair", "at rest: waits for the end of a pause",
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// The default handlers sleep by a global clock, and each bubble has its own.
	utilruntime.ErrorHandlers = nil
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}

func TestSimulation(t *testing.T) {
	var (
		next    atomic.Uint64
		workers sync.WaitGroup
		mu      sync.Mutex
		checked = map[string]int{}
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for *keepGoing || !t.Failed() {
				i := next.Add(1) - 1
				if i*scenarioLength >= *steps {
					return
				}
				seed := *firstSeed + i
				if *onlyUpkeep {
					seed = (*firstSeed+upkeepEvery-1)/upkeepEvery*upkeepEvery + i*upkeepEvery
				}
				result := play(t, fmt.Sprint("seed ", seed), generate(seed))
				mu.Lock()
				report(t, seed, result)
				checked["steps"] += result.Steps
				for what, count := range result.Checked {
					checked[what] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	for _, what := range slices.Sorted(maps.Keys(checked)) {
		t.Logf("%9d %s", checked[what], what)
	}
	requireReached(t, checked)
}

// requireReached asks for the features of each kind of scenario once there have been enough of that kind.
func requireReached(t *testing.T, checked map[string]int) {
	var wanted []string
	if checked["steps"] >= quickSteps && !*onlyUpkeep {
		wanted = mustReach
	}
	if checked["steps"] >= quickSteps*upkeepEvery || checked["steps"] >= quickSteps && *onlyUpkeep {
		wanted = slices.Concat(wanted, upkeepMustReach)
	}
	for _, what := range wanted {
		if checked[what] == 0 {
			t.Errorf("no scenario has reached: %s", what)
		}
	}
}

func generate(seed uint64) Scenario {
	if seed%upkeepEvery == 0 {
		return GenerateUpkeep(seed, scenarioLength)
	}
	return Generate(seed, scenarioLength)
}

func play(t *testing.T, name string, scenario Scenario) (result Result) {
	watchdog := time.AfterFunc(freezeTimeout, func() {
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		panic(name + " is frozen: a goroutine spins, or waits for a mutex whose holder waits for time")
	})
	defer watchdog.Stop()
	defer func() {
		// synctest panics if goroutines outlive the bubble.
		if cause := recover(); cause != nil {
			_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
			result.Failure = errors.Join(result.Failure, fmt.Errorf("panic: %v", cause))
		}
	}()
	synctest.Test(t, func(*testing.T) { result = scenario.Run(*verbose) })
	return result
}

func report(t *testing.T, seed uint64, result Result) {
	if result.Story != "" && !*keepGoing {
		t.Logf("seed %d:\n%s", seed, result.Story)
	}
	if result.Failure != nil {
		// A race may not show again, so its story is kept: see the flag -artifacts of go test.
		path := filepath.Join(t.ArtifactDir(), fmt.Sprintf("seed-%d.txt", seed))
		if err := os.WriteFile(path, []byte(result.Story), 0o600); err != nil {
			t.Error(err)
		}
		t.Errorf("seed %d fails at step %d: %v\n"+
			"Repeat it with: make simulate SEED=%d STEPS=%d ARGS='-count=10 -failfast'",
			seed, result.Steps, result.Failure, seed, scenarioLength)
	}
}

func TestAScenarioFollowsFromItsSeed(t *testing.T) {
	same := func(a, b Scenario) bool {
		return a.settings == b.settings &&
			slices.EqualFunc(a.steps, b.steps, func(a, b step) bool { return a.text == b.text && a.pause == b.pause })
	}
	for seed := range uint64(20) {
		scenario := generate(seed)
		if !same(scenario, generate(seed)) || same(scenario, generate(seed+1)) {
			t.Errorf("seed %d does not give one scenario of its own", seed)
		}
	}
}
