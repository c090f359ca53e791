package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Change is something that a plan does and people should hear of.
type Change struct {
	// Reason is the reason of its event: TaintAdded, TaintRemoved, TaintAdopted or
	// ReadinessDeadlineExceeded.
	Reason string
	Rule   string
	Taint  TaintID
	Why    string
}

// Headline says what happened. Existing users match on these words.
func (c Change) Headline() string {
	verb := "added by"
	switch c.Reason {
	case v1alpha1.ReasonTaintRemoved:
		verb = "removed by"
	case v1alpha1.ReasonTaintAdopted:
		verb = "is now managed by"
	case v1alpha1.ReasonDeadlineExceeded:
		verb = "was held past the deadline of"
	}
	return fmt.Sprintf("Taint '%s' %s rule '%s'", c.Taint, verb, c.Rule)
}

func (d *decision) describe(r *ruling) {
	note := func(reason, why string) {
		d.plan.Changes = append(d.plan.Changes, Change{reason, r.Rule.Name, r.Rule.Taint, why})
	}
	if r.expired {
		note(v1alpha1.ReasonDeadlineExceeded, fmt.Sprintf("held for %s; %s", text.Duration(r.Rule.Spec.Deadline.After.Duration), r.lacks()))
	}
	switch {
	case r.Held && !r.WasTainted:
		note(v1alpha1.ReasonTaintAdded, r.Why())
	case r.Held && (!d.owned(r.Rule.Taint) || d.registered(r)):
		note(v1alpha1.ReasonTaintAdopted, r.Why())
	case !r.lifts || !r.WasTainted || r.Tainted || !r.WasHeld && d.owned(r.Rule.Taint):
	case r.expired || r.State == StateWaived:
		note(v1alpha1.ReasonTaintRemoved, "the deadline has passed, and its action is Release")
	default:
		note(v1alpha1.ReasonTaintRemoved, r.Why())
	}
}

func (d *decision) describeMissingRules() {
	for _, uid := range slices.Sorted(maps.Keys(d.record)) {
		if entry := d.record[uid]; d.rules[uid] == nil && entry.Taint.In(d.node.Spec.Taints) && !entry.Taint.In(d.plan.Taints) {
			d.plan.Changes = append(d.plan.Changes, Change{v1alpha1.ReasonTaintRemoved, text.Plain(entry.Rule, 253), entry.Taint, whyDeleted})
		}
	}
}

// owned says whether any rule owned the taint before this decision.
func (d *decision) owned(taint TaintID) bool {
	for _, entry := range d.record {
		if entry.Taint == taint {
			return true
		}
	}
	return false
}

// registered says that the admission policy made the rule's entry, which this
// decision takes over. The policy has no clock, so its entries have no start.
func (d *decision) registered(r *ruling) bool {
	stored := d.record[r.Rule.UID]
	return stored.Holds() && stored.HeldSince.IsZero() && !r.entry.HeldSince.IsZero() && r.entry.RebootedAt.IsZero()
}
