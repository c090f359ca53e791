// Package limiter owns maxHeld. Usage is its arithmetic, which the controller, dry run and the plugin share.
// Limiter hands out its places to the controller's workers.
package limiter

import (
	"math"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Count is a number of nodes in service.
type Count struct{ Schedulable, Unschedulable int }

// Add adds n nodes of one kind.
func (c *Count) Add(unschedulable bool, n int) {
	if unschedulable {
		c.Unschedulable += n
	} else {
		c.Schedulable += n
	}
}

// Total counts both kinds.
func (c Count) Total() int { return c.Schedulable + c.Unschedulable }

// Usage is how much of a rule's maxHeld is taken. Joining nodes play no part in it.
type Usage struct {
	// InService counts the selected nodes in service. It is the base of a percentage.
	InService int
	// Held counts those of them that the rule holds.
	Held Count
}

// Grant returns how many more nodes the rule may hold, of those that are wanted.
//
// An unschedulable node takes no pods anyway, so its hold must not keep a schedulable node from its place. But
// then a partition or a wave of cordons could carry a wrong rule across the fleet. So an unschedulable node gets
// only the room that is left when all holds are counted, and all holds together stop at twice maxHeld.
func (u Usage) Grant(rule *gate.Rule, wanted Count) Count {
	if rule.Spec.MaxHeld == nil {
		return wanted
	}
	// The schema lets no other form in. Were there one, the limit would be 0: the safe side.
	limit, _ := intstr.GetScaledValueFromIntOrPercent(rule.Spec.MaxHeld, u.InService, true)
	twice := 2 * min(limit, math.MaxInt/2)
	var granted Count
	granted.Schedulable = max(0, min(wanted.Schedulable, limit-u.Held.Schedulable, twice-u.Held.Total()))
	granted.Unschedulable = max(0, min(wanted.Unschedulable, limit-u.Held.Total()-granted.Schedulable))
	return granted
}

// HasRoom says whether the rule may hold one more node of a kind.
func (u Usage) HasRoom(rule *gate.Rule, unschedulable bool) bool {
	var one Count
	one.Add(unschedulable, 1)
	return u.Grant(rule, one) == one
}
