package model

import (
	"fmt"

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

// ExpectNoHarm is called at rest, just before a disturbance. It returns a check for afterwards: no rule that must
// wait for a restart has tainted the node. That none counts towards a quarantine is checked at each write.
func (m *Model) ExpectNoHarm(name string, d Disturbance) func() error {
	before := m.node(m.store.Get(apiserver.Nodes, name))
	passing := m.rest("").passing(before)
	return func() error {
		for _, r := range passing {
			m.Checked["disturbances"]++
			n := m.node(m.store.Get(apiserver.Nodes, name))
			for ; n != nil && n != before && n.UID == before.UID; n = n.previous {
				if r.spares(d) && r.test() == nil && n.under(r.UID).every(holding) {
					return fmt.Errorf("rule %s tainted %s because %s", r.Name, name, d)
				}
			}
		}
		return nil
	}
}
