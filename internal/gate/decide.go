// Package gate decides which taints a node should have, and owns the record that
// says which rule holds it. It has no client, clock, logger or metrics, so that the
// controller, dry run and the kubectl plugin cannot disagree.
package gate

import (
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/expression"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// decision is the working state of one call of Decide.
type decision struct {
	node    *corev1.Node
	facts   Facts
	now     time.Time
	rules   map[record.RuleKey]*Rule
	record  record.Record
	bypass  bypass.Bypass
	input   func() (expression.Input, error)
	recheck Recheck
	plan    Plan
	// recorded has the rules in the record, in order.
	recorded []record.RuleKey
}

// spareRulings has empty slices. A ruling takes 1 kB, and no plan points to one.
var spareRulings = sync.Pool{New: func() any { return new([]ruling) }}

// Decide returns what all rules together want of one node. It changes none of its arguments.
func Decide(node *corev1.Node, rules []*Rule, facts Facts, now time.Time) Plan {
	d := &decision{
		node: node, facts: facts, now: now, rules: make(map[record.RuleKey]*Rule, len(rules)),
		bypass: bypass.Parse(node.Annotations),
		input:  sync.OnceValues(func() (expression.Input, error) { return expression.NewInput(expressionView(node)) }),
	}
	d.record, d.plan.RecordFault = record.Read(node)
	d.recorded = d.record.Rules.Keys()
	d.plan.Bypass = d.bypass
	for _, rule := range rules {
		d.rules[rule.Key] = rule
	}
	if !slices.IsSortedFunc(rules, ByName) {
		rules = slices.SortedFunc(slices.Values(rules), ByName)
	}
	d.recheck = d.takeRecheck(rules)
	d.noteHeartbeats(rules)
	room := spareRulings.Get().(*[]ruling)
	rulings := slices.Grow(*room, len(rules))
	for _, rule := range rules {
		if r, concerned := d.judge(rule); concerned {
			rulings = append(rulings, r)
		}
	}
	d.merge(rulings)
	clear(rulings)
	*room = rulings[:0]
	spareRulings.Put(room)
	return d.plan
}

// judge returns one rule's part, and whether the rule has anything to do with the node.
func (d *decision) judge(rule *Rule) (ruling, bool) {
	entry, recorded := d.record.Rules[rule.Key]
	r := ruling{entry: entry, memory: d.facts.Memory.of(rule.UID), Verdict: Verdict{
		Rule: rule, Selected: rule.Selects(d.node), WasTainted: rule.Taint.In(d.node.Spec.Taints),
		Unschedulable: marks.Unschedulable(d.node),
	}}
	r.WasHeld = r.WasTainted && entry.Taint == rule.Taint
	r.WasExempt = entry.Footing == record.FootingExempt
	switch {
	case rule.Deleting:
		d.leave(&r, recorded)
	case rule.Invalid != nil:
		d.freeze(&r)
	case !r.Selected:
		d.unselect(&r)
	case rule.Spec.DryRun:
		d.preview(&r)
	default:
		d.enforce(&r)
	}
	if d.postponed(rule.Taint) {
		d.postpone(&r)
	}
	leavesSomething := recorded || r.WasHeld || !r.entry.Empty() || len(r.unmark) > 0
	return r, r.Selected || leavesSomething || r.Writes
}

// unselect lets go of a node that the rule does not select. The rest of the entry is for a node that comes back.
func (d *decision) unselect(r *ruling) {
	r.State, r.lifts = StateUnselected, r.WasHeld
	d.recallFailures(r)
	d.applyRecheck(r)
	if r.rechecked && r.Rule.CompleteOn(d.node) {
		r.phase = record.PhaseInService
		d.storePhase(r)
	}
	d.recheckUnselected(r)
	r.stopWatchingFailures()
	r.memory.streak = streak{}
	r.memory.failure = streak{}
	r.entry.LetGo()
	r.leavePhase()
}

// leave takes all that a deleted rule has off the node.
func (d *decision) leave(r *ruling, recorded bool) {
	unmark := r.Rule.markersOn(d.node)
	if r.Rule.Spec.DryRun {
		unmark = slices.DeleteFunc(unmark, func(key string) bool { return key != r.Rule.markerKey() })
	}
	lifts := r.WasHeld || r.Selected && r.WasTainted && !r.Rule.Spec.DryRun
	if (recorded || lifts || len(unmark) > 0) && !d.departed(r.Rule.Key) {
		d.freeze(r)
		r.Writes = true
		return
	}
	r.State, r.entry, r.unmark, r.lifts = StateLeaving, record.Entry{}, unmark, lifts
}

func (d *decision) freeze(r *ruling) {
	r.State, r.entry, r.Held = StateFrozen, d.record.Rules[r.Rule.Key], r.WasHeld
	r.Quarantine = r.entry.Quarantine
	if r.Held {
		r.HeldSince, r.Overdue = r.entry.HeldSince, r.entry.Overdue
	}
}

func (d *decision) postponed(taint record.TaintID) bool {
	return slices.Contains(d.facts.Postponed, taint)
}

// postpone takes back all that a ruling would change. Its verdict then tells of the node as it is stored.
func (d *decision) postpone(r *ruling) {
	verdict := r.Verdict
	*r = ruling{Verdict: verdict, memory: r.memory, withoutTests: r.withoutTests}
	d.freeze(r)
	if verdict.State != StateLeaving {
		r.State = verdict.State
	}
	r.Postponed = true
	r.Exempt = r.WasExempt
	r.Writes, r.Completes, r.CountsFailure, r.Startup.Ends = false, false, false, false
	for i := range r.Tests {
		r.Tests[i].Ended = ""
	}
}

// preview lets go of a node as if the rule did not select it, and notes what enforcing the rule would do.
func (d *decision) preview(r *ruling) {
	enforced := *r
	d.enforce(&enforced)
	d.unselect(r)
	r.State, r.Outcome, r.Findings = enforced.State, enforced.Outcome, enforced.Findings
	r.Phase, r.Due, r.Quarantine = enforced.Phase, enforced.Due, enforced.Quarantine
	r.Limit, r.Exempt, r.Meets, r.Unproven = enforced.Limit, enforced.Exempt, enforced.Meets, enforced.Unproven
	r.Tests, r.withoutTests = enforced.Tests, enforced.withoutTests
	r.Repair = enforced.Repair
	r.WouldAdd, r.WouldLift = enforced.Held, !enforced.Held
	if d.young() {
		d.wakeAt(d.node.CreationTimestamp.Add(joiningWindow))
	}
}

// adoptable says whether a rule may take the taint on the node as its own hold, past
// holdAfter and any limit. It may where no rule owns the taint, and it takes over from
// an owner that leaves, so that there is no gap. A spent rule takes over nothing.
func (d *decision) adoptable(rule *Rule, spent bool) bool {
	for key, entry := range d.record.Rules {
		if entry.Taint == rule.Taint && key != rule.Key && (spent || d.stays(key)) {
			return false
		}
	}
	return true
}

// stays says whether an owner goes on deciding about its taint.
func (d *decision) stays(key record.RuleKey) bool {
	owner := d.rules[key]
	if owner == nil || owner.Deleting {
		return !d.departed(key)
	}
	return owner.Invalid != nil || !owner.Spec.DryRun && owner.Selects(d.node)
}

// wouldHold says that a rule holds the node with a taint, or that only a bypass or a limit may keep it from that.
func (d *decision) wouldHold(key record.RuleKey, taint record.TaintID) bool {
	owner := d.rules[key]
	applies := owner != nil && owner.Selects(d.node) && !owner.Spec.DryRun && !owner.CompleteOn(d.node)
	return d.record.Rules[key].Taint == taint || applies && owner.Taint == taint
}

// departed says whether a missing or deleted rule is surely so, and asks for proof if not.
func (d *decision) departed(key record.RuleKey) bool {
	if d.facts.Departed == nil || d.facts.Departed(key) {
		return true
	}
	if i, found := slices.BinarySearch(d.plan.Unconfirmed, key); !found {
		d.plan.Unconfirmed = slices.Insert(d.plan.Unconfirmed, i, key)
	}
	return false
}

func (d *decision) wakeAt(due time.Time) { d.plan.NextDue = earliest(d.plan.NextDue, due) }
