package gate

import (
	"slices"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// mostIgnoredNames bounds what a long annotation can cost, in events and in requests for proof.
const mostIgnoredNames = 10

// Recheck is the sorted names in a node's recheck annotation. v1alpha1.RecheckAll stands alone.
type Recheck []string

// ParseRecheck reads the annotation's value.
func ParseRecheck(value string) Recheck {
	var names Recheck
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name)
		if name == v1alpha1.RecheckAll {
			return Recheck{name}
		}
		if name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// String returns the annotation's value.
func (r Recheck) String() string { return strings.Join(r, ",") }

// Concerns says that a rule is named, and can act on that.
func (r Recheck) Concerns(rule *Rule) bool {
	return rule.Enforcing() && (slices.Contains(r, v1alpha1.RecheckAll) || slices.Contains(r, rule.Name))
}

// takeRecheck returns the recheck that this decision acts on, and removes its annotation. It is
// acted on whole or not at all, as nothing could say later which rules have had their turn.
func (d *decision) takeRecheck(rules []*Rule) Recheck {
	value, requested := d.node.Annotations[v1alpha1.RecheckAnnotation]
	if !requested {
		return nil
	}
	recheck := ParseRecheck(value)
	if slices.ContainsFunc(rules, func(rule *Rule) bool { return d.postponed(rule.Taint) && recheck.Concerns(rule) }) {
		return nil
	}
	ignored, confirmed := ignoredNames(recheck, rules), true
	for _, change := range ignored {
		// The rule may be newer than the cache. The live list that confirms a deletion shows that it is not.
		confirmed = d.departed(record.KeyOf(change.Rule, "")) && confirmed
	}
	if !confirmed {
		return nil
	}
	d.plan.Changes = append(d.plan.Changes, ignored...)
	d.annotate(v1alpha1.RecheckAnnotation, nil)
	return recheck
}

// ignoredNames returns a warning for each name that no rule will act on.
func ignoredNames(recheck Recheck, rules []*Rule) []Change {
	var ignored []Change
	ignore := func(name, why string) {
		if len(ignored) < mostIgnoredNames {
			ignored = append(ignored,
				Change{Reason: v1alpha1.ReasonInvalidRecheck, Rule: text.Plain(name, 253), Why: why})
		}
	}
	if len(recheck) == 0 {
		ignore("", "the annotation must be *, or a comma-separated list of rule names")
	}
	for _, name := range recheck {
		i := slices.IndexFunc(rules, func(rule *Rule) bool { return rule.Name == name })
		switch {
		case name == v1alpha1.RecheckAll:
		case i < 0:
			ignore(name, "no rule has that name")
		case !rules[i].Enforcing():
			ignore(name, "the rule is a dry run, is not valid, or is being deleted")
		}
	}
	return ignored
}

// applyRecheck has a rule judge the node afresh. A node in service stays in service.
func (d *decision) applyRecheck(r *ruling) {
	if !d.recheck.Concerns(r.Rule) {
		return
	}
	r.rechecked = true
	r.entry.RestartDeadline()
	r.entry.Repair = record.Repair{RebootedAt: r.entry.Repair.RebootedAt}
	r.memory.failure = streak{}
	d.forgetResults(r)
}

// forgetResults drops what the rule has concluded about the node, for a recheck or a rearming reboot.
func (d *decision) forgetResults(r *ruling) {
	r.unmark = r.Rule.markersOn(d.node)
	r.entry.Waived, r.entry.Quarantine, r.entry.Failures, r.entry.PassingUnder = false, record.Quarantine{}, nil, 0
	r.memory.failures = nil
}
