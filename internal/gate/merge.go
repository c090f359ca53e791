package gate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// merge turns the rulings into the plan.
func (d *decision) merge(rulings []ruling) {
	after := make(record.Entries, len(rulings))
	for i := range rulings {
		r := &rulings[i]
		after.Set(r.Rule.Key, r.entry)
		r.Writes = r.Writes || !r.entry.Equal(d.record.Rules[r.Rule.Key])
		d.planMarkers(r)
	}
	d.forgetMissingRules(after)
	d.planTaints(rulings, after)
	d.findUnclaimed(rulings, after)
	d.planRecord(record.Record{Rules: after, FailedTests: d.failedTests(rulings)})
	d.queueTests(rulings)
	d.plan.Verdicts = make([]Verdict, len(rulings))
	for i := range rulings {
		r := &rulings[i]
		r.Tainted = r.Rule.Taint.In(d.plan.Taints)
		changesTaint := r.Tainted != r.WasTainted && (r.Held || r.lifts)
		changesMarker := r.Completes || len(r.unmark) > 0
		r.Writes = r.Writes || r.rechecked || changesTaint || changesMarker
		d.compare(r, rulings, after)
		d.keepTime(r)
		d.describe(r)
		d.plan.Verdicts[i] = r.Verdict
	}
	d.describeMissingRules()
	d.describeEndedQuarantines(after)
}

// forgetMissingRules drops what rules left behind that went without their finalizer.
func (d *decision) forgetMissingRules(after record.Entries) {
	for key, entry := range d.record.Rules {
		if d.rules[key] == nil && (d.postponed(entry.Taint) || !d.departed(key)) {
			after[key] = entry
		}
	}
	for annotation, value := range d.node.Annotations {
		if key, orphaned := d.orphanedMarker(annotation, value); orphaned && d.departed(key) {
			d.annotate(annotation, nil)
		}
	}
}

// planTaints keeps every taint that the new record owns, and lifts only those that
// the old one owned or a rule gives up.
func (d *decision) planTaints(rulings []ruling, after record.Entries) {
	lift := map[record.TaintID]bool{}
	for _, entry := range d.record.Rules {
		lift[entry.Taint] = entry.Holds()
	}
	for i := range rulings {
		if rulings[i].lifts {
			lift[rulings[i].Rule.Taint] = true
		}
	}
	for _, entry := range after {
		delete(lift, entry.Taint)
	}
	taints := slices.DeleteFunc(slices.Clone(d.node.Spec.Taints), func(t corev1.Taint) bool { return lift[record.IDOf(t)] })
	d.plan.TaintsChanged = len(taints) != len(d.node.Spec.Taints)
	for i := range rulings {
		if r := &rulings[i]; r.Held && !r.Rule.Taint.In(taints) {
			taint := r.Rule.NodeTaint()
			if taint.Effect == corev1.TaintEffectNoExecute {
				taint.TimeAdded = new(metav1.NewTime(d.now))
			}
			taints, d.plan.TaintsChanged = append(taints, taint), true
		}
	}
	d.plan.Taints = taints
}

func (d *decision) findUnclaimed(rulings []ruling, after record.Entries) {
	for _, taint := range d.plan.Taints {
		id := record.IDOf(taint)
		if !id.Permitted() || after.Owns(id) {
			continue
		}
		// A rule that is postponed, or whose deletion is not confirmed, has yet to adopt or lift it.
		undecided := func(r ruling) bool { return r.Rule.Taint == id && r.Selected && !r.Rule.Spec.DryRun }
		if !slices.ContainsFunc(rulings, undecided) {
			d.plan.Unclaimed = append(d.plan.Unclaimed, id)
		}
	}
}

func (d *decision) planMarkers(r *ruling) {
	for _, key := range r.unmark {
		d.annotate(key, nil)
	}
	if r.Completes {
		d.annotate(r.Rule.markerKey(), r.Rule.markerValue())
	}
}

// compare fills in what a verdict says about the other rules with its taint.
func (d *decision) compare(r *ruling, rulings []ruling, after record.Entries) {
	for i := range rulings {
		other := &rulings[i]
		if other != r && r.Selected && other.Selected && other.Rule.Taint == r.Rule.Taint && other.Rule.Enforcing() {
			r.SharedWith = append(r.SharedWith, other.Rule.Name)
		}
	}
	r.WouldAdd = r.WouldAdd && !r.Tainted
	r.WouldLift = r.WouldLift && r.Tainted && !after.Owns(r.Rule.Taint)
}

func (d *decision) keepTime(r *ruling) {
	d.wakeAt(r.Due)
	for _, finding := range r.Findings {
		d.wakeAt(finding.Due)
	}
	if !r.memory.empty() {
		d.plan.Memory.rules = append(d.plan.Memory.rules, r.memory)
	}
}

func (d *decision) planRecord(after record.Record) {
	labelled := d.node.Labels[v1alpha1.OverdueLabel] == "true"
	if !d.plan.Writes() && after.Equal(d.record) && labelled == after.Rules.Overdue() {
		return
	}
	// Tidying is not worth a write of its own, so it rides along with this one.
	for key, entry := range after.Rules {
		if rule := d.rules[key]; rule == nil || !d.postponed(rule.Taint) {
			after.Rules.Set(key, d.tidy(rule, entry))
		}
	}
	d.annotate(v1alpha1.RecordAnnotation, after.Encode())
	if overdue := after.Rules.Overdue(); overdue != labelled {
		d.plan.Labels = map[string]*string{v1alpha1.OverdueLabel: nil}
		if overdue {
			d.plan.Labels[v1alpha1.OverdueLabel] = new("true")
		}
	}
}

// tidy drops from an entry what no longer matters. The rule is nil if it is missing.
func (d *decision) tidy(rule *Rule, entry record.Entry) record.Entry {
	enforced := rule != nil && rule.Enforcing()
	if !enforced && !entry.Taint.In(d.node.Spec.Taints) {
		entry.LetGo()
	}
	if enforced {
		entry.Failures = d.recent(rule, entry.Failures)
	}
	if len(entry.Failures) == 0 {
		entry.PassingUnder = 0
	}
	if !entry.Phase.Joining() && !d.young() {
		entry.Phase = record.PhaseUnmet
	}
	return entry
}
