package tasks

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// needs is what the gate's stored decisions have said. It is empty in a healthy cluster.
type needs struct {
	mu     sync.Mutex
	byName map[string]*task.Node
	// passes has, by rule, the new nodes that have passed and not yet given a replacement back.
	passes map[types.UID][]task.FirstPass
}

func (ns *needs) init() {
	ns.byName = map[string]*task.Node{}
	ns.passes = map[types.UID][]task.FirstPass{}
}

// NodeDecided implements node.Observer.
func (c *Controller) NodeDecided(node *corev1.Node, plan *gate.Plan) {
	now := time.Now()
	for i := range plan.Verdicts {
		v := &plan.Verdicts[i]
		if v.Rule.Replaces() && v.FirstPass() {
			c.needs.addPasses(v.Rule.UID, task.FirstPass{MachineType: task.MachineType(node), At: now})
			c.askPlanner()
		}
		for _, test := range v.Tests {
			pass := task.Pass{Node: node.Name, At: test.Entry.EndedAt}
			if test.State == gate.TestPassed && c.ledger().NotePass(test.Entry.PodSpec, task.MachineType(node), pass) {
				c.askPlanner()
			}
		}
	}
	c.setNeeds(node.Name, task.NeedsOf(node, plan, c.needs.of(node.Name), now))
}

// NodeGone implements node.Observer.
func (c *Controller) NodeGone(name string) {
	c.setNeeds(name, nil)
	if len(c.pods.on(name)) > 0 {
		c.enqueue(name) // No kubelet is left to end them.
	}
}

func (c *Controller) setNeeds(name string, node *task.Node) {
	if had := c.needs.set(name, node); had || node != nil {
		c.enqueue(name)
		c.askPlanner()
	}
}

func (ns *needs) of(name string) *task.Node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.byName[name]
}

func (ns *needs) set(name string, node *task.Node) (had bool) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	_, had = ns.byName[name]
	if node == nil {
		delete(ns.byName, name)
	} else {
		ns.byName[name] = node
	}
	return had
}

func (ns *needs) all() []*task.Node {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return slices.AppendSeq(make([]*task.Node, 0, len(ns.byName)), maps.Values(ns.byName))
}

func (ns *needs) addPasses(rule types.UID, passes ...task.FirstPass) {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	ns.passes[rule] = append(ns.passes[rule], passes...)
}

func (ns *needs) takePasses() map[types.UID][]task.FirstPass {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	passes := ns.passes
	ns.passes = map[types.UID][]task.FirstPass{}
	return passes
}
