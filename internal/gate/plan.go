package gate

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Plan is the wanted state of one node, and the reasons for it. Deciding again
// about the node that it gives writes nothing.
type Plan struct {
	// Taints is the node's whole list, other people's included.
	Taints        []corev1.Taint
	TaintsChanged bool
	// Annotations and Labels hold only what changes. Nil removes a key.
	Annotations, Labels map[string]*string

	// Verdicts has one entry for each rule that selects the node or has something on it, by name.
	Verdicts []Verdict
	Changes  []Change

	// NextDue is when time alone may change the answer. It is zero if it cannot.
	NextDue time.Time
	// Memory is for the Facts of the next decision. It is right whether or not the plan is written.
	Memory Memory
	// Unconfirmed lists the rules whose leavings stay until Facts.Departed confirms them.
	Unconfirmed []record.RuleKey

	// Unclaimed has the readiness taints that no rule owns, and so none will lift.
	Unclaimed []record.TaintID
	// Bypass is the node's own.
	Bypass bypass.Bypass
	// RecordFault says why the node's record counted as lost.
	RecordFault error
}

// Writes says whether the node must be changed.
func (p *Plan) Writes() bool { return p.TaintsChanged || len(p.Annotations) > 0 || len(p.Labels) > 0 }

// Concerned returns the taints of the rules on whose behalf the plan writes. With Facts.Postponed, each can have a
// write of its own.
func (p *Plan) Concerned() []record.TaintID {
	var taints []record.TaintID
	for i := range p.Verdicts {
		if p.Verdicts[i].Writes {
			taints = append(taints, p.Verdicts[i].Rule.Taint)
		}
	}
	for _, change := range p.Changes {
		if change.Reason == v1alpha1.ReasonTaintRemoved { // Its rule may be gone.
			taints = append(taints, change.Taint)
		}
	}
	slices.SortFunc(taints, func(a, b record.TaintID) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(taints)
}

// Apply returns a copy of the node as the plan would leave it.
func (p *Plan) Apply(node *corev1.Node) *corev1.Node {
	node = node.DeepCopy()
	node.Spec.Taints = p.Taints
	node.Annotations, node.Labels = edit(node.Annotations, p.Annotations), edit(node.Labels, p.Labels)
	return node
}

func edit(values map[string]string, changes map[string]*string) map[string]string {
	for key, value := range changes {
		switch {
		case value == nil:
			delete(values, key)
		case values == nil:
			values = map[string]string{key: *value}
		default:
			values[key] = *value
		}
	}
	return values
}

// annotate plans an annotation's value, or with nil its removal, unless the node is so already.
func (d *decision) annotate(key string, value *string) {
	stored, exists := d.node.Annotations[key]
	if exists == (value != nil) && (!exists || stored == *value) {
		delete(d.plan.Annotations, key)
		return
	}
	if d.plan.Annotations == nil {
		d.plan.Annotations = map[string]*string{}
	}
	d.plan.Annotations[key] = value
}

// BypassMessage describes the bypass that the node's annotations tell of, and is empty if none is in force. A note
// outlives its bypass, so it counts only while the node or its rule has a bypass with the same end.
func (p *Plan) BypassMessage(annotations map[string]string, now time.Time) string {
	note, noted := bypass.ReadNote(annotations), p.Bypass
	if note.Rule != "" {
		noted = bypass.Bypass{}
		stillBypassed := func(v Verdict) bool {
			named := v.Rule.Name == note.Rule || slices.Contains(note.Rules, v.Rule.Name)
			return named && v.Rule.Bypass.Until.Equal(note.Until)
		}
		if i := slices.IndexFunc(p.Verdicts, stillBypassed); i >= 0 {
			noted = p.Verdicts[i].Rule.Bypass
		}
	}
	switch {
	case noted.Active(now) && note.Until.Equal(noted.Until):
		return note.Message()
	case p.Bypass.Active(now):
		return bypass.Note{Until: p.Bypass.Until}.Message()
	}
	return ""
}
