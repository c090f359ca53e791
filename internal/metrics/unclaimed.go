package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Unclaimed counts the nodes with a readiness taint that no rule will lift. No rule's counts have
// them, so it hears of decisions itself.
type Unclaimed struct {
	leading func() bool

	mu     sync.Mutex
	byNode map[string][]record.TaintID
}

// NodeDecided implements node.Observer.
func (u *Unclaimed) NodeDecided(node *corev1.Node, plan *gate.Plan) { u.set(node.Name, plan.Unclaimed) }

// NodeGone implements node.Observer.
func (u *Unclaimed) NodeGone(name string) { u.set(name, nil) }

func (u *Unclaimed) set(node string, taints []record.TaintID) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(taints) == 0 {
		delete(u.byNode, node)
	} else {
		u.byNode[node] = taints
	}
}

// Describe implements prometheus.Collector.
func (*Unclaimed) Describe(out chan<- *prometheus.Desc) { out <- unclaimedNodes.desc() }

// Collect implements prometheus.Collector.
func (u *Unclaimed) Collect(out chan<- prometheus.Metric) {
	if !u.leading() {
		return
	}
	for taint, nodes := range u.byTaint() {
		emitter(out).emit(unclaimedNodes, nodes, taint.String())
	}
}

func (u *Unclaimed) byTaint() map[record.TaintID]int {
	u.mu.Lock()
	defer u.mu.Unlock()
	nodes := map[record.TaintID]int{}
	for _, taints := range u.byNode {
		for _, taint := range taints {
			nodes[taint]++
		}
	}
	return nodes
}
