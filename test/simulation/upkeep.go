package simulation

import (
	"encoding/json"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/upkeep"
)

// GenerateUpkeep returns the scenario of a seed that has retests, pairs and repair. Spells with faults of the API
// server and the manager take turns with calm ones, in which the judge also holds the manager to its times.
func GenerateUpkeep(seed uint64, length int) Scenario {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 2))}
	g.settings = settings{
		Nodes: pick(g, 3, 6, 7, 10, 11), Rules: 1, Replicas: pick(g, 1, 1, 1, 2), Workers: pick(g, 1, 4, 16),
		QPS: pick(g, -1, -1, -1, -1, 20), PageSize: pick(g, 0, 0, 3), Tests: true, Replace: true,
		Latency: pick(g, 0, 2*time.Millisecond, 30*time.Millisecond),
	}
	setup := &upkeep.Setup{
		Nodes: g.Nodes, Zones: pick(g, 1, 1, 2), JobsEvery: g.seconds(0, 40, 120), Seed: seed, Rule: g.upkeepRule(),
		Remediator: pick(g, upkeep.ByCondition, upkeep.ByLabel),
	}
	if g.chance(10) {
		setup.Remediator = upkeep.NoRemediator
	}
	g.symptoms = symptomsUnder(&setup.Rule)
	steps := startUpkeep(setup, pick(g, time.Second, time.Hour, time.Hour))
	calm := weigh(append(subset(g, poolActions, 70), basicPoolActions...))
	troubles := weigh(append(subset(g, troubleActions, 60), action{1, (*generator).restartReplica}))
	for len(steps) < length-1 {
		troubled := pick(g, 0, 0, 15, 30)
		for range 20 + g.IntN(60) {
			next := pick(g, calm...).step(g)
			if g.chance(troubled) {
				next = trouble(pick(g, troubles...).step(g))
			}
			next.pause = g.pause() * 2
			steps = append(steps, next)
		}
		steps = append(steps, pick(g, settlePool, settlePool, wait(g.seconds(20, 90))))
	}
	return Scenario{g.settings, setup, append(steps[:length-1], together(settlePool, wait(idleTime), settlePool))}
}

// startUpkeep has the rule come when the nodes have a given age.
func startUpkeep(setup *upkeep.Setup, age time.Duration) []step {
	text, _ := json.Marshal(setup)
	return []step{
		poolChange((*upkeep.Pool).Install, "the pool is %s", text), wait(age),
		together(newStep((*cluster).startReplicas, "the manager starts"),
			trouble(poolChange((*upkeep.Pool).CreateRule, "the rule is created"))),
	}
}

func (g *generator) upkeepRule() spec {
	s := upkeep.NewRule()
	s.RearmOnReboot = g.chance(30)
	if g.chance(65) {
		s.MaxHeld = new(intstr.FromString("100%"))
	}
	if g.chance(80) {
		s.Checks = append(s.Checks, g.burnIn())
	}
	if g.chance(40) {
		s.Checks = append(s.Checks, g.fabric())
	}
	if g.chance(85) || s.Checks == nil {
		s.Repair = g.repair()
	}
	return s
}

func (g *generator) waitFor() v1alpha1.WaitFor {
	return pick(g, "", "", v1alpha1.WaitForFreeDevices, v1alpha1.WaitForFreeDevices, v1alpha1.WaitForNothing)
}

var floor = v1alpha1.Measurement{Name: upkeep.Speed, Min: upkeep.SlowestGood}

func (g *generator) burnIn() v1alpha1.Check {
	check := upkeep.NewTest(upkeep.BurnIn)
	test := check.Test
	test.Retries = pick(g, nil, nil, new(int32(0)))
	test.MaxConcurrent = pick(g, nil, new(int32(2)), new(int32(5)))
	test.WaitFor = g.waitFor()
	test.Measurements = pick(g, nil, []v1alpha1.Measurement{floor},
		[]v1alpha1.Measurement{{Name: upkeep.Speed, MaxBelowPeers: "10%"}})
	test.Retest = g.retest()
	if g.chance(80) {
		test.Retest.Every = &metav1.Duration{Duration: g.seconds(100, 240)}
	}
	return check
}

func (g *generator) fabric() v1alpha1.Check {
	check := upkeep.NewTest(upkeep.Fabric)
	test := check.Test
	test.Pair.IfAlone = pick(g, "", v1alpha1.IfAloneSkip)
	test.MaxConcurrent = pick(g, nil, new(int32(1)))
	test.WaitFor = g.waitFor()
	test.Measurements = pick(g, nil, []v1alpha1.Measurement{floor})
	test.Retest = g.retest()
	return check
}

func (g *generator) retest() *v1alpha1.Retest {
	return &v1alpha1.Retest{
		OnLabelChange: pick(g, nil, v1alpha1.LabelKeys{upkeep.VersionLabel}), OnRecovery: g.chance(40),
	}
}

func (g *generator) repair() *v1alpha1.Repair {
	const reboot, replace = v1alpha1.RepairReboot, v1alpha1.RepairReplace
	both := []v1alpha1.RepairStep{reboot, replace}
	return &v1alpha1.Repair{
		Steps: pick(g, both, both, both, both[:1], both[1:], []v1alpha1.RepairStep{reboot, reboot, replace}),
		After: &metav1.Duration{Duration: g.seconds(4, 12)}, Timeout: &metav1.Duration{Duration: g.seconds(25, 40)},
		WaitFor: g.waitFor(), MaxReplacements: new(1 + g.Int32N(4)),
		MaxConcurrent: pick(g, nil, nil, new(intstr.FromInt32(2)), new(intstr.FromString("15%"))),
	}
}

// symptomsUnder returns those that a rule can find.
func symptomsUnder(rule *spec) []upkeep.Symptom {
	symptoms := []upkeep.Symptom{upkeep.DriverDown}
	for _, check := range rule.Checks {
		if check.Name == upkeep.Fabric {
			symptoms = append(symptoms, upkeep.BadLink, upkeep.BadLink)
		} else {
			symptoms = append(symptoms, upkeep.FailsTest, upkeep.Flaky, upkeep.Slow)
		}
	}
	return symptoms
}

var troubleActions = []action{
	{6, (*generator).failRequests},
	{4, (*generator).failNodePatches},
	{4, (*generator).delayWatches},
	{4, (*generator).breakWatches},
	{2, (*generator).silenceWatches},
	{1, (*generator).restartServer},
	{2, (*generator).backUpOrRestore},
	{4, (*generator).restartReplica},
	{1, (*generator).partitionReplica},
	{2, (*generator).deleteTasks},
	{1, (*generator).deleteTestPods},
}

// trouble tells the judge for how long a step may keep the manager from acting.
func trouble(s step) step {
	return newStep(func(c *cluster) {
		s.do(c)
		length := longestFault + lingerTime + max(c.toNotice, time.Until(c.noticedBy))
		c.change(func(world) { c.pool.Trouble(length) })
	}, "%s", s.text)
}

// settlePool lets the jobs that come by themselves end, so that all which is left waits for something that lasts.
var settlePool = newStep(func(c *cluster) {
	c.server.EndFaults()
	c.change(func(world) { c.pool.Resting = true })
	c.await(repairTime, c.pool.AtRest)
	c.change(func(world) { c.pool.Resting = false })
}, "faults end, and each machine must be in service, or have a reason")
