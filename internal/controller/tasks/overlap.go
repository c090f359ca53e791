package tasks

import (
	"slices"
	"sync"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

// overlaps watches for work on the nodes that run a test untainted. A decision may miss a pod that comes and goes.
type overlaps struct {
	mu     sync.Mutex
	byNode map[string]*overlap
}

type overlap struct {
	task    string
	since   time.Time
	rule    *gate.Rule
	waitFor v1alpha1.WaitFor
	// work names the first that came.
	work string
}

// begin comes before the task is created. The need may be nil.
func (o *overlaps) begin(side *task.Task, need *task.TestNeed) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byNode == nil {
		o.byNode = map[string]*overlap{}
	}
	if need != nil && need.Untainted {
		o.byNode[side.Spec.Node] = &overlap{task: side.Name, since: time.Now(), rule: need.Rule, waitFor: need.Spec.WaitFor}
	}
}

func (o *overlaps) forget(side *task.Task) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known := o.byNode[side.Spec.Node]; known != nil && known.task == side.Name {
		delete(o.byNode, side.Spec.Node)
	}
}

// WorkArrived implements check.TaskListener.
func (c *Controller) WorkArrived(pod *work.Pod) {
	c.overlaps.mu.Lock()
	defer c.overlaps.mu.Unlock()
	if known := c.overlaps.byNode[pod.Node]; known != nil && known.work == "" {
		known.work = work.Describe([]*work.Pod{pod}, known.waitFor, known.rule)
		c.enqueue(pod.Node)
	}
}

// of says why a task's node may have had work since the task began. The need may be nil.
func (o *overlaps) of(side *task.Task, need *task.TestNeed, watchingSince time.Time, work watchcache.Progress) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch known := o.byNode[side.Spec.Node]; {
	case !mayMeetWork(side, need):
		return ""
	case known == nil || known.task != side.Name || known.since.Before(watchingSince):
		return "the controller was away, and cannot tell whether the node stayed idle"
	case known.work != "":
		return "the node has work: " + known.work
	case work.Since.IsZero() || known.since.Before(work.Since):
		return "the watch of pods was broken, so the node may not have stayed idle"
	}
	return ""
}

func mayMeetWork(side *task.Task, need *task.TestNeed) bool {
	return need != nil && side.Spec.Test.Untainted && need.Spec.WaitFor != v1alpha1.WaitForNothing
}

// awaitsWork says that the watch of work has yet to come to the end of a pod. Until then it may lack a job that came
// and went while the pod ran.
func awaitsWork(ranks []task.Situation, work watchcache.Progress) bool {
	return slices.ContainsFunc(ranks, func(s task.Situation) bool {
		return mayMeetWork(s.Task, s.Node.TestOf(s.Task)) && s.Pod != nil && !work.Covers(s.Pod.ResourceVersion)
	})
}
