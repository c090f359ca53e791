package fleets

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	corev1 "k8s.io/api/core/v1"
)

type pod struct {
	task.Pod
	since time.Time
}

// runTasks is one turn of the runner with a node's tasks.
func (c *cluster) runTasks(n *node) {
	for _, t := range c.ledger.OnNode(n.Name) {
		switch {
		case t.Status.Phase.Finished():
		case task.SeenFromPartner(t):
			c.toRun.add(c.nodes[t.Spec.Partner])
		case t.Spec.Test != nil:
			c.runTest(n, t)
		default:
			c.runRequest(n, t)
		}
	}
}

func (c *cluster) runTest(n *node, t *task.Task) {
	sides := task.Sides(t)
	step := c.judge(sides)
	for ; step.Create; step = c.judge(sides) {
		c.startPod(sides, step.Rank)
	}
	if step.Halt {
		c.fail("task %s is halted, though its pods end in time", t.Name)
	}
	if step.Status.Phase.Finished() {
		for _, side := range sides {
			delete(c.pods, task.PodOf(side))
		}
	}
	n.tasksDue.set(&c.clock, step.Due, func() { c.toRun.add(n) })
	c.setStatus(t, step.Status)
}

func (c *cluster) judge(sides []*task.Task) task.Step {
	ranks := make([]task.Situation, len(sides))
	for rank, t := range sides {
		ranks[rank] = task.Situation{
			Task: t, Node: c.nodes[t.Spec.Node].needs, Since: t.CreationTimestamp.Time, WatchingSince: start,
			HasPassed: c.ledger.HasPassed(t.Spec.Test.PodSpec), Now: c.now,
			Peers: func() (task.Peers, bool) {
				peers := c.ledger.Peers(t)
				return peers, task.MorePeersAreDue(t, peers, c.allNeeds())
			},
		}
		if p := c.pods[task.PodOf(t)]; p != nil {
			ranks[rank].Pod = &p.Pod
			ranks[rank].Since = p.since
		}
		if t.Spec.Test.Untainted {
			ranks[rank].Overlap = c.nodes[t.Spec.Node].work
		}
	}
	return task.Judge(ranks...)
}

// startPod is the kubelet. The run begins with the last rank, and all ranks end together.
func (c *cluster) startPod(sides []*task.Task, rank int) {
	name, began := task.PodOf(sides[rank]), c.now
	c.pods[name] = &pod{task.Pod{NamespacedName: name, State: task.PodRunning, Step: 1, IP: "192.0.2.1"}, began}
	if rank < len(sides)-1 {
		return
	}
	last := c.pods[name]
	c.after(between(c.random, c.runTime*3/4, c.runTime*5/4), func() {
		if c.pods[name] == last {
			c.endPods(sides, began)
		}
	})
}

func (c *cluster) endPods(sides []*task.Task, began time.Time) {
	var ranks []*node
	for _, side := range sides {
		ranks = append(ranks, c.nodes[side.Spec.Node])
	}
	passes, message := c.world.outcome(ranks, began)
	for _, side := range sides {
		p := c.pods[task.PodOf(side)]
		p.State = task.PodSucceeded
		p.Message = message
		p.Took = c.now.Sub(began)
		p.Ended = true
		p.since = c.now
		if !passes {
			p.State = task.PodFailed
			p.Detail = "exit 1"
		}
	}
	c.toRun.add(ranks[0])
}

// runRequest makes a request at once, so nothing can come in its way after the planner has looked.
func (c *cluster) runRequest(n *node, t *task.Task) {
	need := n.needs.RequestOf(t)
	if need == nil {
		phase := v1alpha1.TaskCanceled
		if n.gone || n.Status.NodeInfo.BootID != t.Spec.BootID {
			phase = v1alpha1.TaskSucceeded
		}
		c.setStatus(t, task.Finish(t, phase, "", "", c.now))
		return
	}
	if t.Status.Phase == v1alpha1.TaskRunning {
		return
	}
	if refusal := task.Charge(c.budget, n.needs, need, c.ledger, c.now); refusal != "" {
		c.fail("task %s was planned, but %s", t.Name, refusal)
	}
	if need.Action == v1alpha1.TaskActionReboot {
		n.Labels[v1alpha1.RebootRequestedLabel] = n.Status.NodeInfo.BootID
	}
	c.setCondition(n, marks.RequestConditions[need.Action], corev1.ConditionTrue)
	c.setStatus(t, task.Run(t, c.now))
	c.world.asked(n, need.Action)
}

func (c *cluster) setStatus(t *task.Task, status task.Status) {
	if status.Phase == t.Status.Phase && status.Reason == t.Status.Reason {
		return
	}
	next := *t
	next.Status = status
	c.store(t, &next)
	c.spend(time.Millisecond) // No two tasks end at the same instant.
}
