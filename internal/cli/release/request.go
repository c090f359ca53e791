package release

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// bypass works out what one release does to a node.
type request struct {
	rules []*gate.Rule
	// named is empty if nodes were chosen.
	named      []*gate.Rule
	now, until time.Time
	note       bypass.Note
}

func (b *request) byRule() bool { return len(b.named) > 0 }

func (b *request) names() (names []string) {
	for _, rule := range b.named {
		names = append(names, rule.Name)
	}
	return names
}

// covers says whether the release is about a taint.
func (b *request) covers(taint record.TaintID) bool {
	return !b.byRule() || slices.ContainsFunc(b.named, func(rule *gate.Rule) bool { return rule.Taint == taint })
}

// holders returns the named rules on whose account the node has a taint.
func (b *request) holders(node *corev1.Node) (names []string) {
	recorded, _ := record.Read(node) // One that cannot be read owns nothing.
	for _, rule := range b.named {
		if rule.Taint.In(node.Spec.Taints) && (rule.Selects(node) || recorded.Rules[rule.Key].Holds()) {
			names = append(names, rule.Name)
		}
	}
	return names
}

// plan removes what the bypass covers, and leaves the rest of the controller's work undone.
// The gate sees only the rules that give up a taint, and is told that no other has
// departed, so it carries their entries and taints over as they are.
func (b *request) plan(stored *corev1.Node, postponed []record.TaintID) gate.Plan {
	node := b.annotated(stored)
	recorded, _ := record.Read(node) // One that cannot be read owns nothing.
	releasing, departed := b.releasing(node, recorded, postponed)
	facts := gate.Facts{Observer: check.NodeOnly{}, Departed: func(key record.RuleKey) bool { return departed[key] }}
	plan := gate.Decide(node, releasing, facts, b.now)
	if !plan.TaintsChanged {
		plan = gate.Plan{Taints: node.Spec.Taints}
	}
	if plan.Annotations == nil {
		plan.Annotations = map[string]*string{}
	}
	if !b.byRule() {
		plan.Annotations[v1alpha1.BypassAnnotation] = new(text.Moment(b.until))
	}
	if plan.Writes() {
		b.addNote(stored, &plan)
	}
	return plan
}

// addNote leaves the trail, unless the node's annotations have no room for it: that must not fail a release.
func (b *request) addNote(node *corev1.Node, plan *gate.Plan) {
	note := b.note
	if b.byRule() {
		holders := b.holders(node)
		if len(holders) == 0 {
			holders = b.names()
		}
		note.Rule = holders[0]
		if len(holders) > 1 {
			note.Rules = holders
		}
	}
	note.Removed = (&cluster.Decided{Node: node, Plan: *plan}).Lifted()
	plan.Annotations[v1alpha1.BypassNoteAnnotation] = new(note.Encode())
	if apivalidation.ValidateAnnotationsSize(plan.Apply(node).Annotations) != nil {
		delete(plan.Annotations, v1alpha1.BypassNoteAnnotation)
	}
}

// annotated returns the node as it is once the bypass is set. A recheck is hidden, as the gate
// would remove it on behalf of rules that it is not shown.
func (b *request) annotated(node *corev1.Node) *corev1.Node {
	bypassed := *node
	bypassed.Annotations = map[string]string{}
	maps.Copy(bypassed.Annotations, node.Annotations)
	delete(bypassed.Annotations, v1alpha1.RecheckAnnotation)
	if !b.byRule() {
		bypassed.Annotations[v1alpha1.BypassAnnotation] = text.Moment(b.until)
	}
	return &bypassed
}

// releasing returns the rules that give up a taint of the node, and those of them that
// are deleted or missing. A taint that any other rule would keep is left alone.
func (b *request) releasing(
	node *corev1.Node, recorded record.Record, postponed []record.TaintID,
) ([]*gate.Rule, map[record.RuleKey]bool) {
	whole := gate.Decide(node, b.rules, gate.Facts{Observer: check.NodeOnly{}}, b.now)
	goes := func(taint record.TaintID) bool {
		lifted := taint.In(node.Spec.Taints) && !taint.In(whole.Taints)
		return lifted && b.covers(taint) && !slices.Contains(postponed, taint)
	}
	var releasing []*gate.Rule
	departed := map[record.RuleKey]bool{}
	for key, entry := range recorded.Rules {
		exists := slices.ContainsFunc(b.rules, func(rule *gate.Rule) bool { return rule.Key == key })
		departed[key] = goes(entry.Taint) && !exists
	}
	for _, v := range whole.Verdicts {
		// A rule that merely finds the node passing is left to the controller, which marks bootstraps.
		releases := v.Rule.Spec.DryRun ||
			v.State == gate.StateBypassed || v.State == gate.StateLeaving || v.State == gate.StateUnselected
		if goes(v.Rule.Taint) && releases {
			releasing, departed[v.Rule.Key] = append(releasing, v.Rule), v.Rule.Deleting
		}
	}
	return releasing, departed
}
