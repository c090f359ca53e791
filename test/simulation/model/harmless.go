package model

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// Disturbance is something brief that is not a node's fault.
type Disturbance string

// The disturbances.
const (
	ConditionUnknown Disturbance = "a condition is Unknown"
	HeartbeatLost    Disturbance = "its heartbeat is lost"
	AgentReplaced    Disturbance = "its agents' pods are replaced"
	KubeletRestarts  Disturbance = "its kubelet restarts"
)

// spares says that a rule must not taint a node in service for a disturbance.
func (r rule) spares(d Disturbance) bool {
	restart := d == KubeletRestarts || r.evicts() && d != ConditionUnknown
	return restart && r.Spec.HoldAfter == nil
}

// ExpectNoHarm is called at rest, just before a disturbance. It returns a check for afterwards: no rule under which
// the node was passing has counted a failure, and none that must wait for a restart has tainted the node.
func (m *Model) ExpectNoHarm(name string, d Disturbance) func() error {
	s, before := m.rest(""), m.node(m.store.Get(apiserver.Nodes, name))
	passing := map[types.UID]rule{}
	for uid, r := range s.rules {
		if before != nil && r.enforces(before) && !before.has(r.taint()) && s.judge(r, before) == pass {
			passing[uid] = r
		}
	}
	return func() error {
		var versions []*node
		for n := m.node(m.store.Get(apiserver.Nodes, name)); n != nil && n != before; n = n.previous {
			if before == nil || n.UID != before.UID {
				return nil
			}
			versions = append(versions, n)
		}
		for uid, r := range passing {
			m.Checked["disturbances"]++
			counted := func(n *node) bool {
				return n.record[uid].quarantined() || slices.ContainsFunc(n.record[uid].Failures, s.now.Add(-1).Before)
			}
			if slices.ContainsFunc(versions, counted) {
				return fmt.Errorf("rule %s counted a failure of %s because %s", r.Name, name, d)
			}
			if r.spares(d) && slices.ContainsFunc(versions, func(n *node) bool { return n.holds(uid) }) {
				return fmt.Errorf("rule %s tainted %s because %s", r.Name, name, d)
			}
		}
		return nil
	}
}
