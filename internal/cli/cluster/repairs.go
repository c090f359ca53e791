package cluster

import (
	"fmt"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// Repairs is what a rule's other nodes mean for the repair of one.
type Repairs struct {
	task.Fleet
	// InRepair names the nodes that count against repair.maxConcurrent.
	InRepair []string
}

// Repairs needs a survey of all nodes.
func (s *Survey) Repairs(rule *gate.Rule) *Repairs {
	r := &Repairs{Fleet: task.Fleet{Proven: rule.Proven}}
	for i := range s.Nodes {
		v := gate.VerdictOf(s.Nodes[i].Plan.Verdicts, rule.UID)
		if v == nil || !v.Selected {
			continue
		}
		if v.Repair.TakesPlace {
			r.InRepair = append(r.InRepair, s.Nodes[i].Node.Name)
		}
		if v.Phase.NeverPassed() {
			continue
		}
		r.Nodes++
		if v.Failing() {
			r.Failing++
		}
	}
	return r
}

// Pause says why no step of a repair starts, and is empty if one may.
func (r *Repairs) Pause() string {
	if !r.Paused() {
		return ""
	}
	return fmt.Sprintf("%d of the rule's %d nodes in service are failing, so the cause is likely to be shared",
		r.Failing, r.Nodes)
}

// objection may be called on nil.
func (r *Repairs) objection(rule *gate.Rule) Objection {
	switch {
	case r == nil:
	case r.Paused():
		return Objection{ObstaclePause, "repair is paused: " + r.Pause()}
	case len(r.InRepair) >= r.Places(rule):
		return Objection{ObstaclePlace, fmt.Sprintf("repair.maxConcurrent (%d) is reached, by %s",
			r.Places(rule), screen.Few(r.InRepair))}
	case !r.Proven:
		return Objection{ObstacleDoubt, task.Unproven}
	}
	return Objection{}
}
