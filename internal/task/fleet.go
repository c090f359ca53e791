package task

import (
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// pausePercent of a rule's nodes may fail before the cause is likely to be shared.
const pausePercent = 20

// Unproven is why a rule that no node has met starts no repair.
const Unproven = "no node has met the rule's present requirements, so they may be mistyped"

// Fleet is the nodes of a rule that are in service, or were until they rebooted.
type Fleet struct {
	Nodes, Failing int
	// Proven says that a node has met the rule's requirements.
	Proven bool
}

// Paused says that no step of a repair may start.
func (f Fleet) Paused() bool { return f.Failing > 1 && f.Failing*100 > f.Nodes*pausePercent }

// Places returns how many nodes the rule may have in repair.
func (f Fleet) Places(rule *gate.Rule) int {
	limit := ptr.Deref(rule.Spec.Repair.MaxConcurrent, intstr.FromInt32(1))
	places, _ := intstr.GetScaledValueFromIntOrPercent(&limit, f.Nodes, true) // The schema lets no other form in.
	return max(1, places)
}
