// Package simulation runs the real manager in testing/synctest, against an API server in memory. A seed gives a
// scenario of changes and faults, and the model checks each write of the manager, and where the cluster ends up.
// README.md says how to run it.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/upkeep"
)

// Scenario is a cluster and what happens to it. It follows from the seed alone, never from what the manager does.
type Scenario struct {
	settings settings
	// pool is set for a scenario of upkeep, which has another world and another judge.
	pool  *upkeep.Setup
	steps []step
}

// settings are fixed for a scenario.
type settings struct {
	Nodes, Rules int
	// With one replica there is no leader election.
	Replicas, Workers, QPS                 int
	StatusNodes                            int
	Latency                                time.Duration
	PageSize                               int
	Heartbeats, Tests, Replace, Quarantine bool
	Evaluations, Sidecars                  bool
}

type step struct {
	text string
	do   func(*cluster)
	// pause is the time until the next step. With none, the next step races with the manager.
	pause time.Duration
}

func newStep(do func(*cluster), format string, args ...any) step {
	return step{text: fmt.Sprintf(format, args...), do: do}
}

// generator makes the random choices.
type generator struct {
	*rand.Rand
	settings
	// facts are the few that this scenario's rules read, so that most changes matter to some rule.
	facts []fact
	// options are the optional fields that its rules may have.
	options []ruleOption
	slots   map[string]ruleSlot
	backups int
	// symptoms are those that the machines of a scenario of upkeep may get.
	symptoms []upkeep.Symptom
}

// action is a kind of step, with how often it is taken.
type action struct {
	weight int
	step   func(*generator) step
}

// Generate returns the scenario of a seed. A longer one begins with the steps of a shorter one.
func Generate(seed uint64, length int) Scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), slots: map[string]ruleSlot{}}
	g.settings = settings{
		Nodes: 3 + g.IntN(6), Rules: 1 + g.IntN(3), Replicas: pick(g, 1, 1, 2), Workers: pick(g, 1, 4, 16),
		QPS: pick(g, -1, -1, -1, -1, 20), PageSize: pick(g, 0, 0, 3), Heartbeats: g.chance(25),
		Tests: g.chance(30), Replace: g.chance(20), Sidecars: g.chance(30),
		Quarantine: g.chance(25), Evaluations: g.chance(20),
		StatusNodes: pick(g, 0, 0, 0, 2, 500), Latency: pick(g, 0, 2*time.Millisecond, 30*time.Millisecond),
	}
	g.Replace = g.Replace || g.Tests && g.chance(45)
	g.facts, g.options = g.chooseFacts(), subset(g, ruleOptions, 55)
	steps, actions := g.setUp(), g.chooseActions()
	for len(steps) < length-1 {
		next := pick(g, actions...).step(g)
		next.pause = g.pause()
		steps = append(steps, next)
	}
	return Scenario{settings: g.settings, steps: append(steps[:length-1], g.rest())}
}

// chooseActions leaves out many kinds of step. A scenario with all of them would seldom stay in one state for long
// enough to reach the faults that lie deep in it.
func (g *generator) chooseActions() []action {
	actions := append(subset(g, clusterActions, 70), subset(g, faultActions, 50)...)
	if g.Tests {
		actions = append(actions, testActions...)
	}
	if g.Quarantine {
		actions = append(actions, action{2, (*generator).failRepeatedly}, action{8, (*generator).recheck})
	}
	if g.Replace {
		actions = append(actions, replaceActions...)
	}
	if g.Tests || g.Replace {
		actions = append(actions, subset(g, taskActions, 75)...)
	}
	return weigh(append(actions, basicActions...))
}

// weigh repeats each action by its weight.
func weigh(actions []action) (weighted []action) {
	for _, a := range actions {
		for range a.weight {
			weighted = append(weighted, a)
		}
	}
	return weighted
}

var basicActions = []action{
	{120, (*generator).changeFact},
	{20, (*generator).fixNode},
	{6, (*generator).applyRule},
	{6, (*generator).settle},
	{1, (*generator).disturb},
}

// setUp starts with nodes in service.
func (g *generator) setUp() (steps []step) {
	for _, name := range daemonSetNames {
		steps = append(steps, putDaemonSet(name, daemonSetForms[0]))
	}
	steps = append(steps, g.changeTemplate())
	for i := range g.Nodes {
		steps = append(steps, g.join(nodeName(i)))
	}
	start := newStep((*cluster).startReplicas, "the manager starts")
	steps[len(steps)-1].pause = pick(g, time.Second, time.Hour)
	steps = append(steps, start)
	for i := range g.Rules {
		steps = append(steps, g.putRule(ruleName(i)))
	}
	return steps
}

func (g *generator) pause() time.Duration {
	longest := pick(g, 0, 10, 10, 100, 100, 100, 500, 500, 1000, 5000)
	return time.Duration(g.IntN(longest+1)) * time.Millisecond
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) seconds(choices ...time.Duration) time.Duration {
	return pick(g, choices...) * time.Second
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func subset[T any](g *generator, all []T, percent int) (some []T) {
	for _, one := range all {
		if g.chance(percent) {
			some = append(some, one)
		}
	}
	return some
}

func nodeName(i int) string { return fmt.Sprint("node-", i) }
func ruleName(i int) string { return fmt.Sprint("rule-", i) }

func (g *generator) node() string { return nodeName(g.IntN(g.Nodes)) }
func (g *generator) rule() string { return ruleName(g.IntN(g.Rules)) }
