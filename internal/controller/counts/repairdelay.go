package counts

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// repairDelays has, by node, when its next step of repair first became due.
type repairDelays map[string]repairDelay

type repairDelay struct {
	dueAt time.Time
	// failing is false while the node is held with no ground for the step. It keeps its time, or one that flaps
	// would get neither a repair nor an alert.
	failing bool
}

// note takes nil for a node that the rule has nothing to do with.
func (d repairDelays) note(node string, v *gate.Verdict, now time.Time) {
	if v == nil || !v.Held || v.Rule.Spec.Repair == nil || v.Repair.TakesPlace || v.Repair.State == gate.RepairExhausted {
		delete(d, node)
		return
	}
	delay, known := d[node]
	delay.failing = v.Repair.State != ""
	switch {
	case known:
	case v.Repair.State == gate.RepairWaiting:
		delay.dueAt = v.Repair.NotBefore
	case v.Repair.State == gate.RepairWanted:
		delay.dueAt = now
	default:
		return
	}
	d[node] = delay
}

// LongestRepairDelay returns for how long, in this process, a failing node has gone without the step that is due.
func (s *Store) LongestRepairDelay(rule *gate.Rule, now time.Time) (longest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[rule.UID]; t != nil {
		for _, delay := range t.delays {
			if delay.failing {
				longest = max(longest, now.Sub(delay.dueAt))
			}
		}
	}
	return longest
}
