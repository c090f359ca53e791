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
	// freezeTimeout is real time. A scenario takes well under a second of it.
	freezeTimeout = time.Minute
)

var (
	firstSeed = flag.Uint64("seed", 1, "The seed of the first scenario. Each further one takes the next.")
	steps     = flag.Uint64("steps", quickSteps, "How many steps to take in all.")
	verbose   = flag.Bool("story", false, "Print each scenario with every request and the manager's log.")
	keepGoing = flag.Bool("keep-going", false, "Go on after a failure, and print only one line for each.")
)

// mustReach keeps a change of the generator from leaving an invariant with nothing to check.
var mustReach = []string{
	"holds under maxHeld", "holds under holdAfter", "releases under releaseAfter", "unschedulable nodes under maxHeld",
	"holds and releases under daemonSets", "reboots", "rechecks", "quarantines", "holds for checks under holdAfter",
	"holds under the default limit", "holds that came to need a place", "disturbances",
	"replacements", "NodeClaims deleted", "test pods", "tests passed", "test attempts failed", "evaluations",
	"tests with no result", "tests beside work that waitFor allows", "replacements for a test", "replacements given back",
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
				result := play(t, fmt.Sprint("seed ", seed), Generate(seed, scenarioLength))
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
	for _, what := range mustReach {
		if checked["steps"] >= quickSteps && checked[what] == 0 {
			t.Errorf("no scenario has reached: %s", what)
		}
	}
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
		scenario := Generate(seed, scenarioLength)
		if !same(scenario, Generate(seed, scenarioLength)) || same(scenario, Generate(seed+1, scenarioLength)) {
			t.Errorf("seed %d does not give one scenario of its own", seed)
		}
	}
}
