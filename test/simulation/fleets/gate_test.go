package fleets

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Observe implements gate.Observer.
func (c *cluster) Observe(rule *gate.Rule, check v1alpha1.Check, subject *gate.Subject) gate.Observation {
	facts := task.TestFacts{Ledger: c.ledger, Template: c.template, Work: c.nodes[subject.Node.Name].work}
	return task.Follow(rule, check, subject, facts)
}

// decide is one pass of the node controller.
func (c *cluster) decide(n *node) {
	if n.gone {
		c.limiter.Commit(n.Name, nil, false)
		c.count(n, task.Fleet{})
		c.setNeeds(n, nil)
		return
	}
	plan := c.decideWith(n, gate.PlaceUndecided)
	if place := c.reserve(n, &plan.Verdicts[0]); place != gate.PlaceUndecided {
		plan = c.decideWith(n, place)
	}
	if plan.Writes() {
		n.Node = plan.Apply(n.Node)
	}
	if plan.TaintsChanged { // A test reads whether the node is held.
		c.toDecide.add(n)
	}
	c.limiter.Commit(n.Name, plan.Verdicts, false)
	c.takeVerdict(n, &plan.Verdicts[0])
	c.setNeeds(n, task.NeedsOf(n.Node, &plan, n.needs, c.now))
	n.gateDue.set(&c.clock, plan.NextDue, func() { c.toDecide.add(n) })

	switch held := len(n.Spec.Taints) > 0; {
	case held && !n.held:
		n.held = true
		c.world.tainted(n)
	case !held && n.held:
		n.held = false
		c.world.released(n)
	}
}

func (c *cluster) decideWith(n *node, place gate.Place) gate.Plan {
	facts := gate.Facts{Observer: c, Memory: n.memory, Proven: c.limiter.Proven, WatchingSince: start}
	if place != gate.PlaceUndecided {
		facts.Places = map[types.UID]gate.Place{c.rules[0].UID: place}
	}
	plan := gate.Decide(n.Node, c.rules, facts, c.now)
	n.memory = plan.Memory
	return plan
}

func (c *cluster) reserve(n *node, v *gate.Verdict) gate.Place {
	switch {
	case v.AsksForPlace():
		return c.limiter.Reserve(n.Name, v)
	case v.Yields && c.limiter.Displaced(n.Name, v.Rule):
		return gate.PlaceRefused
	}
	return gate.PlaceUndecided
}

func (c *cluster) takeVerdict(n *node, v *gate.Verdict) {
	if v.Rule.Replaces() && v.FirstPass() {
		c.firstPasses = append(c.firstPasses, task.FirstPass{MachineType: task.MachineType(n.Node), At: c.now})
		c.replan = true
	}
	if n.condemned.IsZero() && v.Tests[0].State == gate.TestFailed {
		n.condemned = c.now
	}
	var share task.Fleet
	if !v.Phase.NeverPassed() {
		share.Nodes = 1
		share.Failing = oneIf(v.Failing())
	}
	c.count(n, share)
}

func (c *cluster) count(n *node, share task.Fleet) {
	c.fleet.Nodes += share.Nodes - n.counted.Nodes
	c.fleet.Failing += share.Failing - n.counted.Failing
	n.counted = share
}

func (c *cluster) setNeeds(n *node, needs *task.Node) {
	switch {
	case n.needs == nil && needs == nil:
		return
	case n.needs == nil:
		c.needy = append(c.needy, n)
	case needs == nil:
		c.needy = slices.DeleteFunc(c.needy, func(other *node) bool { return other == n })
	}
	n.needs = needs
	c.toRun.add(n)
	c.replan = true
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
