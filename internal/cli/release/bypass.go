package release

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// bypass works out what one release does to a node.
type bypass struct {
	rules []*gate.Rule
	// rule is nil if nodes were named.
	rule       *gate.Rule
	now, until time.Time
	note       gate.BypassNote
}

// concerns says that the node has the rule's taint on that rule's account.
func (b *bypass) concerns(node *corev1.Node) bool {
	if !b.rule.Taint.In(node.Spec.Taints) {
		return false
	}
	record, _ := gate.ReadRecord(node) // One that cannot be read owns nothing.
	return b.rule.Selects(node) || record[b.rule.UID].Holds()
}

// plan lifts what the bypass covers, and leaves the rest of the controller's work undone.
// The gate sees only the rules that are lifting, and is told that no other has
// departed, so it carries their entries and taints over as they are.
func (b *bypass) plan(stored *corev1.Node) gate.Plan {
	node := b.annotated(stored)
	record, _ := gate.ReadRecord(node) // One that cannot be read owns nothing.
	lifting, departed := b.lifting(node, record)
	facts := gate.Facts{Observer: check.NodeOnly{}, Departed: func(uid types.UID) bool { return departed[uid] }}
	plan := gate.Decide(node, lifting, facts, b.now)
	if !plan.TaintsChanged {
		plan = gate.Plan{Taints: node.Spec.Taints}
	}
	if plan.Annotations == nil {
		plan.Annotations = map[string]*string{}
	}
	if b.rule == nil {
		plan.Annotations[v1alpha1.BypassAnnotation] = new(text.Moment(b.until))
	}
	if plan.Writes() {
		b.addNote(stored, &plan)
	}
	return plan
}

// addNote leaves the trail, unless the node's annotations have no room for it: that must not fail a release.
func (b *bypass) addNote(node *corev1.Node, plan *gate.Plan) {
	note := b.note
	note.Removed = (&cluster.Decided{Node: node, Plan: *plan}).Lifted()
	plan.Annotations[v1alpha1.BypassNoteAnnotation] = new(note.Encode())
	if apivalidation.ValidateAnnotationsSize(plan.Apply(node).Annotations) != nil {
		delete(plan.Annotations, v1alpha1.BypassNoteAnnotation)
	}
}

// annotated returns the node as it is once the bypass is set. A recheck is hidden, as the gate
// would remove it on behalf of rules that it is not shown.
func (b *bypass) annotated(node *corev1.Node) *corev1.Node {
	bypassed := *node
	bypassed.Annotations = map[string]string{}
	maps.Copy(bypassed.Annotations, node.Annotations)
	delete(bypassed.Annotations, v1alpha1.RecheckAnnotation)
	if b.rule == nil {
		bypassed.Annotations[v1alpha1.BypassAnnotation] = text.Moment(b.until)
	}
	return &bypassed
}

// lifting returns the rules that give up a taint of the node, and those of them that
// are deleted or missing. A taint that any other rule would keep is left alone.
func (b *bypass) lifting(node *corev1.Node, record gate.Record) ([]*gate.Rule, map[types.UID]bool) {
	whole := gate.Decide(node, b.rules, gate.Facts{Observer: check.NodeOnly{}}, b.now)
	goes := func(taint gate.TaintID) bool {
		return taint.In(node.Spec.Taints) && !taint.In(whole.Taints) && (b.rule == nil || taint == b.rule.Taint)
	}
	var lifting []*gate.Rule
	departed := map[types.UID]bool{}
	for uid, entry := range record {
		exists := slices.ContainsFunc(b.rules, func(rule *gate.Rule) bool { return rule.UID == uid })
		departed[uid] = goes(entry.Taint) && !exists
	}
	for _, v := range whole.Verdicts {
		// A rule that merely finds the node passing is left to the controller, which marks bootstraps.
		lifts := v.State == gate.StateBypassed || v.State == gate.StateLeaving || v.State == gate.StateUnselected
		if goes(v.Rule.Taint) && lifts {
			lifting, departed[v.Rule.UID] = append(lifting, v.Rule), v.Rule.Deleting
		}
	}
	return lifting, departed
}
