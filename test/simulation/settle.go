package simulation

import (
	"fmt"
	"testing/synctest"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	// settleTime covers a change of leader, and then the longest chain of timers that a scenario can have.
	settleTime = 3 * time.Minute
	// repairTime covers a budget's worth of bad new machines in turn. Each may need three verdicts of a test in pairs,
	// and each of those several back-offs of 5 minutes.
	repairTime = 3 * time.Hour
	idleTime   = time.Minute
	// takeOver is the time for a change of leader.
	takeOver = 20 * time.Second
	// lingerTime covers that, and any back-off of the manager's requests.
	lingerTime = 35 * time.Second
)

// allowToNotice gives the manager time for a fault that brings no error. The time runs once requests work again.
func (c *cluster) allowToNotice(length time.Duration) { c.toNotice = max(c.toNotice, length) }

func (g *generator) settle() step {
	return newStep(func(c *cluster) {
		c.server.EndFaults()
		c.awaitModel("")
	}, "faults end, and the cluster must match the model")
}

// settleAroundBadNode shows that one node's trouble keeps no other from being held or released.
func (g *generator) settleAroundBadNode() step {
	name := g.node()
	bad := func(verb apiserver.Verb, effect apiserver.Effect) step {
		scope := apiserver.Scope{Verbs: []apiserver.Verb{verb}, Resource: apiserver.Nodes, Name: name}
		return inject(apiserver.Fault{Scope: scope, Effect: effect, For: time.Hour})
	}
	return together(
		newStep(func(c *cluster) { c.server.EndFaults() }, "faults end"),
		bad(apiserver.Patch, pick(g, apiserver.Fail, apiserver.Fail, apiserver.Forbid)),
		bad(apiserver.Get, pick(g, apiserver.Shed, apiserver.Throttle)),
		g.setFactEverywhere(),
		newStep(func(c *cluster) {
			c.awaitModel(name)
			c.server.EndFaults()
		}, "all other nodes must match the model"))
}

// linger leaves the manager alone for so long that what it does not write tells the model something too.
func (g *generator) linger() step {
	return together(g.settle(), newStep((*cluster).linger, "it stays so for a while"))
}

func (c *cluster) linger() {
	time.Sleep(max(lingerTime, time.Until(c.noticedBy)))
	c.awaitModel("")
	var learn func()
	c.change(func(world) { learn = c.model.Learn() })
	time.Sleep(5 * time.Second)
	c.change(func(world) { learn() })
}

// failRepeatedly shows that each failure counts once towards a quarantine, also if it goes on across a restart.
func (g *generator) failRepeatedly() step {
	const length = 3 * time.Second
	name, driver, failures := g.node(), g.facts[0], 1+g.Int32N(4)
	var quarantined func() error
	steps := []step{
		g.settle(), g.fix(name), recheckOf(name, pick(g, v1alpha1.RecheckAll, "unknown")), g.linger(),
		newStep(func(c *cluster) {
			c.change(func(world) { quarantined = c.model.ExpectQuarantine(name, failures) })
		}, "it fails %d times", failures),
	}
	for i, restartAt := int32(0), g.Int32N(failures); i < failures; i++ {
		steps = append(steps, setFact(name, driver, driver.states[0]), wait(length))
		steps = append(steps, setFact(name, driver, driver.states[1]), wait(length))
		if i == restartAt {
			steps = append(steps, g.restartReplica(), wait(takeOver))
		}
	}
	return together(append(steps, newStep(func(c *cluster) {
		c.change(func(world) {
			if err := quarantined(); err != nil {
				c.fail(err)
			}
		})
	}, "that must be counted"), g.fix(name), g.settle())...)
}

func (g *generator) idle() step {
	if g.Replicas == 1 && !g.Heartbeats && !g.Tests && g.chance(30) {
		// Renewing a lease, heartbeats and tests that never start would make this slow.
		return together(g.settle(), wait(10*time.Minute))
	}
	return g.rest()
}

// rest shows that timers fire with no change to wake the manager, and that an idle cluster is not listed again.
func (g *generator) rest() step {
	return together(g.settle(), newStep(func(c *cluster) {
		time.Sleep(time.Until(c.noticedBy))
		time.Sleep(idleTime / 2)
		before := c.count().lists
		time.Sleep(idleTime / 2)
		if lists := c.count().lists - before; lists > maxIdleLists {
			c.fail(fmt.Errorf("an idle cluster was listed %d times in %s", lists, idleTime/2))
		}
		c.awaitModel("")
	}, "it stays idle, and must match again"))
}

func (c *cluster) awaitModel(unwritable string) {
	c.await(settleTime, func() error { return c.model.AtRest(unwritable) })
}

// await waits for the cluster to be at rest, within a bounded time and a bounded number of requests.
func (c *cluster) await(limit time.Duration, atRest func() error) {
	start, before := time.Now(), c.count()
	if until := start.Add(c.toNotice); until.After(c.noticedBy) {
		c.noticedBy = until
	}
	c.toNotice = 0
	allowed := max(0, c.noticedBy.Sub(start)) + limit
	for pause := 100 * time.Millisecond; !c.failed(); pause = min(2*pause, 2*time.Second) {
		synctest.Wait()
		var difference error
		c.change(func(world) { difference = atRest() })
		took, requests := time.Since(start), c.count().requests-before.requests
		switch {
		case requests > c.settings.requestsToSettle(took):
			c.fail(fmt.Errorf("settling has taken %d requests in %s", requests, took))
		case difference == nil:
			c.change(func(world) { c.model.Checked["states at rest"]++ })
			return
		case took > allowed:
			c.fail(fmt.Errorf("%s after the last fault: %w", took, difference))
		}
		time.Sleep(pause)
	}
}
