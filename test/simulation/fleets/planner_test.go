package fleets

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

const (
	planningPause = 20 * time.Millisecond
	retention     = 7 * 24 * time.Hour
)

// plan is one pass of the planner.
func (c *cluster) plan() {
	c.replan = false
	c.spend(planningPause)
	due := c.settleBudget()
	world := c.snapshot()
	plan := task.Next(world)
	c.ledger.Advise(plan.Advice)
	for _, name := range slices.Sorted(maps.Keys(plan.Wake)) {
		if c.woken[name] != plan.Wake[name] {
			c.toDecide.add(c.nodes[name])
		}
	}
	c.woken = plan.Wake
	c.reviewWaiting(world.Active)
	for _, name := range slices.Sorted(maps.Keys(plan.Withdraw)) {
		c.withdraw(c.nodes[name], plan.Withdraw[name])
	}
	for _, t := range plan.Create {
		c.create(t)
	}
	if due.IsZero() || !plan.Due.IsZero() && plan.Due.Before(due) {
		due = plan.Due
	}
	c.planDue.set(&c.clock, due, func() { c.replan = true })
}

func (c *cluster) snapshot() task.World {
	rule, fleet := c.rules[0], c.fleet
	fleet.Proven = c.limiter.Proven(rule)
	return task.World{
		Rules: c.rules, MayTest: c.rules, MayRequest: c.rules, Nodes: c.allNeeds(), Ledger: c.ledger, Active: c.ledger.Active(),
		Budgets: map[types.UID]*task.Budget{rule.UID: c.budget}, Fleets: map[types.UID]task.Fleet{rule.UID: fleet},
		Work:          func(n *task.Node, _ *gate.Rule) string { return c.nodes[n.Name].work },
		WatchingSince: start, Now: c.now,
	}
}

func (c *cluster) allNeeds() []*task.Node {
	needs := make([]*task.Node, len(c.needy))
	for i, n := range c.needy {
		needs[i] = n.needs
	}
	return needs
}

func (c *cluster) reviewWaiting(active []*task.Task) {
	var names []string
	for _, t := range active {
		if t.Status.Reason == v1alpha1.TaskAwaitingPeers {
			names = append(names, t.Spec.Node)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		c.toRun.add(c.nodes[name])
	}
}

func (c *cluster) settleBudget() (due time.Time) {
	if c.budget == nil {
		return due
	}
	due = task.Settle(c.budget, c.firstPasses, c.ledger, c.now)
	c.firstPasses = nil
	c.budget.Requests = slices.DeleteFunc(c.budget.Requests, func(r v1alpha1.ReplacementRequest) bool {
		return !c.nodes[r.NodeName].needs.Asks(c.rules[0].UID, r.NodeUID, v1alpha1.TaskActionReplace)
	})
	return due
}

func (c *cluster) withdraw(n *node, actions []v1alpha1.TaskAction) {
	for _, action := range actions {
		c.dropCondition(n, marks.RequestConditions[action])
		if action == v1alpha1.TaskActionReboot {
			delete(n.Labels, v1alpha1.RebootRequestedLabel)
		}
	}
}

func (c *cluster) create(t *task.Task) {
	if slices.ContainsFunc(c.ledger.OnNode(t.Spec.Node), func(other *task.Task) bool { return other.Name == t.Name }) {
		c.fail("task %s exists already", t.Name)
	}
	t.CreationTimestamp = metav1.NewTime(c.now.Truncate(time.Second))
	c.created[t.Spec.Action]++
	c.store(nil, t)
}

// store writes a task, or with nil deletes it, and does what its watch does.
func (c *cluster) store(before, after *task.Task) {
	c.ledger.Replace(task.Pack(before), task.Pack(after))
	t := after
	if t == nil {
		t = before
	}
	for _, name := range []string{t.Spec.Node, t.Spec.Partner} {
		if n := c.nodes[name]; n != nil {
			c.toDecide.add(n)
			c.toRun.add(n)
		}
	}
	c.replan = true
	if after != nil && c.pruneDue.due.IsZero() {
		c.pruneDue.set(&c.clock, c.now.Add(c.pruneEvery), c.prune)
	}
}

func (c *cluster) prune() {
	needed := func(t *task.Task) bool {
		need := c.nodes[t.Spec.Node].needs.TestOf(t)
		return need != nil && need.Task == t.Name
	}
	expired, _ := task.Expired(c.ledger.All(), needed, retention, c.now)
	for _, t := range expired {
		c.store(t, nil)
	}
}
