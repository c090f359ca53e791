package gate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// conditionMessageLimit bounds what is quoted of a condition's message.
const conditionMessageLimit = 200

// Change is something that a plan does and people should hear of.
type Change struct {
	// Reason is the reason of its event, and one of ChangeReasons.
	Reason string
	Rule   string
	Taint  record.TaintID
	Why    string
	// Check is set for the end of a test's attempt.
	Check string
}

// ChangeReasons lists the reasons of changes, causes before their effects.
var ChangeReasons = []string{
	v1alpha1.ReasonInvalidRecheck, v1alpha1.ReasonRechecked, v1alpha1.ReasonQuarantineEnded,
	v1alpha1.ReasonTestFailed, v1alpha1.ReasonTestPassed, v1alpha1.ReasonTestSkipped, v1alpha1.ReasonNodeQuarantined,
	v1alpha1.ReasonDeadlineExceeded, v1alpha1.ReasonTaintAdopted, v1alpha1.ReasonTaintAdded,
	v1alpha1.ReasonTaintRemoved, v1alpha1.ReasonRepairExhausted,
}

// Warning says that a person should look at it.
func (c Change) Warning() bool {
	return slices.Contains([]string{
		v1alpha1.ReasonDeadlineExceeded, v1alpha1.ReasonNodeQuarantined, v1alpha1.ReasonInvalidRecheck,
		v1alpha1.ReasonTestFailed, v1alpha1.ReasonTestSkipped, v1alpha1.ReasonRepairExhausted,
	}, c.Reason)
}

// Headline says what happened. Existing users match on these words.
func (c Change) Headline() string {
	verb := "added by"
	switch c.Reason {
	case v1alpha1.ReasonNodeQuarantined:
		return fmt.Sprintf("Node quarantined by rule '%s'", c.Rule)
	case v1alpha1.ReasonQuarantineEnded:
		return fmt.Sprintf("Quarantine by rule '%s' ended", c.Rule)
	case v1alpha1.ReasonRechecked:
		return fmt.Sprintf("Node rechecked by rule '%s'", c.Rule)
	case v1alpha1.ReasonInvalidRecheck:
		return fmt.Sprintf("Recheck of rule '%s' is ignored", c.Rule)
	case v1alpha1.ReasonRepairExhausted:
		return fmt.Sprintf("Rule '%s' has no step of repair left", c.Rule)
	case v1alpha1.ReasonTestPassed, v1alpha1.ReasonTestFailed, v1alpha1.ReasonTestSkipped:
		return fmt.Sprintf("Test '%s' of rule '%s'", c.Check, c.Rule)
	case v1alpha1.ReasonTaintRemoved:
		verb = "removed by"
	case v1alpha1.ReasonTaintAdopted:
		verb = "is now managed by"
	case v1alpha1.ReasonDeadlineExceeded:
		verb = "was held past the deadline of"
	}
	return fmt.Sprintf("Taint '%s' %s rule '%s'", c.Taint, verb, c.Rule)
}

// Joint goes between the headline and the reason.
func (c Change) Joint() string {
	if c.Check != "" {
		return " "
	}
	return ": "
}

func (d *decision) describeTests(r *ruling) {
	for _, test := range r.Tests {
		if test.Ended == "" || !r.Rule.Enforcing() {
			continue
		}
		change := Change{Reason: v1alpha1.ReasonTestFailed, Rule: r.Rule.Name, Check: test.Check, Why: test.Ended}
		if test.State == TestPassed {
			change.Reason = v1alpha1.ReasonTestPassed
		} else if test.Skipped {
			change.Reason = v1alpha1.ReasonTestSkipped
		}
		d.plan.Changes = append(d.plan.Changes, change)
	}
}

func (d *decision) note(r *ruling, reason, why string) {
	d.plan.Changes = append(d.plan.Changes, Change{Reason: reason, Rule: r.Rule.Name, Taint: r.Rule.Taint, Why: why})
}

func (d *decision) describe(r *ruling) {
	if r.rechecked {
		d.note(r, v1alpha1.ReasonRechecked, r.Why())
	}
	d.describeTests(r)
	d.describeEntry(r)
	if r.exhausted {
		d.note(r, v1alpha1.ReasonRepairExhausted, d.lacks(r))
	}
	lifted := r.lifts && r.WasTainted && !r.Tainted
	switch {
	case r.Held && !r.WasTainted:
		d.note(r, v1alpha1.ReasonTaintAdded, d.whyHeld(r))
	case !lifted || !r.WasHeld && d.record.Rules.Owns(r.Rule.Taint):
	case r.expired:
		d.note(r, v1alpha1.ReasonTaintRemoved, whyWaived)
	default:
		d.note(r, v1alpha1.ReasonTaintRemoved, r.WhyLifted())
	}
}

func (d *decision) describeEntry(r *ruling) {
	if r.entry.Quarantine.Active() && !d.record.Rules[r.Rule.Key].Quarantine.Active() && !r.inherited {
		d.note(r, v1alpha1.ReasonNodeQuarantined, r.entry.Quarantine.Cause)
	}
	if r.expired && r.overdueByTest() {
		d.note(r, v1alpha1.ReasonDeadlineExceeded, "overdue at once, because a test has failed; "+d.lacks(r))
	} else if r.expired {
		after := text.Duration(r.Rule.Spec.Deadline.After.Duration)
		d.note(r, v1alpha1.ReasonDeadlineExceeded, fmt.Sprintf("held for %s; %s", after, d.lacks(r)))
	}
	if r.entry.Holds() && r.Held && r.WasTainted && (!d.record.Rules.Owns(r.Rule.Taint) || d.registered(r)) {
		d.note(r, v1alpha1.ReasonTaintAdopted, d.whyHeld(r))
	}
}

func (d *decision) whyHeld(r *ruling) string {
	if r.State == StateHeld {
		return d.lacks(r)
	}
	return r.Why()
}

// lacks is the verdict's, with the conditions' own messages.
func (d *decision) lacks(r *ruling) string {
	var reasons []string
	for _, finding := range r.Unmet() {
		reasons = append(reasons, finding.Quoting(d.node))
	}
	return cmp.Or(strings.Join(reasons, "; "), r.lacks())
}

// Quoting adds a condition's own message to the finding. That may change with each heartbeat, so it is only for
// what is written once.
func (f Finding) Quoting(node *corev1.Node) string {
	seen := conditionOf(node, f.Name)
	if f.Kind != v1alpha1.RequirementCondition || seen == nil || seen.Message == "" {
		return f.String()
	}
	return f.String() + ` (it says "` + text.Plain(seen.Message, conditionMessageLimit) + `")`
}

// describeEndedQuarantines leaves out one that another rule has taken over.
func (d *decision) describeEndedQuarantines(after record.Entries) {
	for _, key := range d.recorded {
		if q := d.record.Rules[key].Quarantine; !q.Active() || keeps(after, q) {
			continue
		}
		why := "the node has rebooted"
		if rule := d.rules[key]; rule == nil || rule.Deleting {
			why = whyDeleted
		} else if d.recheck.Concerns(rule) {
			why = "a recheck was asked for"
		}
		change := Change{Reason: v1alpha1.ReasonQuarantineEnded, Rule: text.Plain(key.Name(), 253), Why: why}
		d.plan.Changes = append(d.plan.Changes, change)
	}
}

func keeps(es record.Entries, q record.Quarantine) bool {
	for _, entry := range es {
		if entry.Quarantine.Since.Equal(q.Since) {
			return true
		}
	}
	return false
}

func (d *decision) describeMissingRules() {
	for _, key := range d.recorded {
		taint := d.record.Rules[key].Taint
		if d.rules[key] == nil && taint.In(d.node.Spec.Taints) && !taint.In(d.plan.Taints) {
			change := Change{Reason: v1alpha1.ReasonTaintRemoved, Rule: text.Plain(key.Name(), 253), Taint: taint, Why: whyDeleted}
			d.plan.Changes = append(d.plan.Changes, change)
		}
	}
}

// registered says that the admission policy made the rule's entry, which this
// decision takes over. The policy has no clock, so its entries have no start.
func (d *decision) registered(r *ruling) bool {
	stored := d.record.Rules[r.Rule.Key]
	return stored.Holds() && stored.HeldSince.IsZero() && !r.entry.HeldSince.IsZero() && r.entry.RebootedAt.IsZero()
}
