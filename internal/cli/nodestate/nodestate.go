// Package nodestate sets a decision beside the node as it is. The gate says what should
// be; an operator must also know whether the controller has done it.
package nodestate

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// The states that the plugin adds to the gate's. docs/plugin.md lists their values.
const (
	// TaintPending is a node that the controller has yet to taint.
	TaintPending gate.State = "TaintPending"
	// LiftPending is a node whose taint the controller has yet to remove.
	LiftPending gate.State = "LiftPending"
	// Overdue is a node that is held past the rule's deadline.
	Overdue gate.State = "Overdue"
	// ReplacementRequested is an overdue node in whose place the controller has asked for a new one.
	ReplacementRequested gate.State = "ReplacementRequested"
	// Quarantined is a node that is held until a recheck, as it has failed too often.
	Quarantined gate.State = "Quarantined"
	// DryRun is a node that a rule only previews.
	DryRun gate.State = "DryRun"
	// Unclaimed is a node with a readiness taint that no rule will remove.
	Unclaimed gate.State = "Unclaimed"
)

// Urgency orders the states, the one that most needs a person first.
var Urgency = []gate.State{
	ReplacementRequested, Overdue, Quarantined,
	gate.StateHeld, gate.StateFrozen, gate.StateSettling, LiftPending, Unclaimed, TaintPending,
	gate.StateWaiting, gate.StateBusy, gate.StateGrace, gate.StateSpared, gate.StateWaived, gate.StateBypassed,
	gate.StateReleased, gate.StateComplete, DryRun, gate.StateLeaving, gate.StateUnselected,
}

// Rule is where a node stands with one rule.
type Rule struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Reason is the first thing to know about the status, and empty if all is well.
	Reason string     `json:"reason,omitempty"`
	State  gate.State `json:"state"`
	Taint  string     `json:"taint"`
	// Held says that the taint is on the node on this rule's account.
	Held bool `json:"held"`
	// HeldSince is from the node's record, and zero until the controller has written one.
	HeldSince time.Time `json:"heldSince,omitzero"`
	Tests     Tests     `json:"tests,omitempty"`
	Freshness Freshness `json:"freshness,omitempty"`
	// RetestAwaits names the pods that keep a retest which is overdue from starting.
	RetestAwaits string  `json:"retestAwaits,omitempty"`
	Repair       *Repair `json:"repair,omitempty"`
	// Unmet is empty for a node that passes, and once its bootstrap is complete.
	Unmet []v1alpha1.Unmet `json:"unmet,omitempty"`

	// Quarantine is set also while a bypass, a limit or the deadline keeps the node from being held.
	Quarantine record.Quarantine `json:"quarantine,omitzero"`

	// Limited says that the controller reports that the limit for this node is reached.
	Limited bool `json:"-"`
	// Verdict is nil if the rule no longer exists.
	Verdict *gate.Verdict `json:"-"`
}

// Node is where a node stands with all rules.
type Node struct {
	Name string `json:"name"`
	// Status and State are the most urgent of the rules'. Reason is the first of the rules with that status.
	Status Status     `json:"status"`
	Reason string     `json:"reason,omitempty"`
	State  gate.State `json:"state"`
	// Held says that a readiness taint is on the node.
	Held      bool      `json:"held"`
	Tests     Tests     `json:"tests,omitempty"`
	Freshness Freshness `json:"freshness,omitempty"`
	Rules     []Rule    `json:"rules"`
	// UnclaimedTaints have a permitted prefix, but no rule selects the node for them or owns them.
	UnclaimedTaints []string `json:"unclaimedTaints,omitempty"`
	// Unschedulable says why the node takes no pods, whatever the rules do.
	Unschedulable string `json:"unschedulable,omitempty"`
	// RebootRequested and ReplacementRequested have the reason, while the node has that condition.
	RebootRequested      string `json:"rebootRequested,omitempty"`
	ReplacementRequested string `json:"replacementRequested,omitempty"`
}

// Of returns a node's state, with its rules in order of urgency.
func Of(decided *cluster.Decided) Node {
	node := Node{Name: decided.Node.Name, Rules: make([]Rule, 0, len(decided.Plan.Verdicts))}
	node.Unschedulable = whyUnschedulable(decided.Node)
	node.RebootRequested = WhyRequested(decided.Node, v1alpha1.TaskActionReboot)
	node.ReplacementRequested = WhyRequested(decided.Node, v1alpha1.TaskActionReplace)
	recorded, _ := record.Read(decided.Node) // The plan has the fault.
	for i := range decided.Plan.Verdicts {
		verdict := &decided.Plan.Verdicts[i]
		rule := ofVerdict(decided, verdict, recorded.Rules[verdict.Rule.Key])
		if rule.State == Overdue && node.ReplacementRequested != "" && verdict.Accepts(v1alpha1.TaskActionReplace) {
			rule.State = ReplacementRequested
		}
		node.Rules = append(node.Rules, rule)
		delete(recorded.Rules, verdict.Rule.Key)
	}
	for _, key := range slices.Sorted(maps.Keys(recorded.Rules)) {
		if entry := recorded.Rules[key]; entry.Taint.In(decided.Node.Spec.Taints) && !entry.Taint.In(decided.Plan.Taints) {
			node.Rules = append(node.Rules, Rule{
				Name: key.Name(), Status: Held, State: LiftPending, Taint: entry.Taint.String(),
				Held: true, HeldSince: entry.HeldSince,
			})
		}
	}
	for i := range node.Rules {
		node.Rules[i].Reason = node.Rules[i].describe(gate.Finding.String)
	}
	slices.SortStableFunc(node.Rules, func(a, b Rule) int { return rank(a.State) - rank(b.State) })
	for _, taint := range decided.Node.Spec.Taints {
		if id := record.IDOf(taint); id.Permitted() && len(node.Holders(taint)) == 0 {
			node.UnclaimedTaints = append(node.UnclaimedTaints, id.String())
		}
	}
	node.sumUp()
	return node
}

func ofVerdict(decided *cluster.Decided, v *gate.Verdict, entry record.Entry) Rule {
	rule := Rule{
		Name: v.Rule.Name, State: stateOf(v), Taint: v.Rule.Taint.String(), Quarantine: v.Quarantine, Verdict: v,
		Tests: testsOf(v),
	}
	rule.Held = v.WasTainted && v.Held || rule.State == LiftPending
	rule.Status = StatusOf(decided, v, rule.Held)
	rule.Limited = v.Limit != gate.NoLimit && decided.Rules.Limited(v.Rule)
	if rule.State == gate.StateGrace && rule.Limited {
		// Here holdAfter always starts now. Whether it has run or not, the limit keeps the taint off.
		rule.State = gate.StateWaiting
	}
	if rule.Held {
		rule.HeldSince = entry.HeldSince
		rule.Repair = RepairOf(v)
	}
	rule.noteRetests(decided.Rules)
	if v.State != gate.StateComplete {
		for _, finding := range v.Unmet() {
			unmet := v1alpha1.Unmet{Kind: finding.Kind, Name: finding.Name, Reason: finding.Reason}
			rule.Unmet = append(rule.Unmet, unmet)
		}
	}
	return rule
}

func stateOf(v *gate.Verdict) gate.State {
	switch {
	case v.WasTainted && !v.Tainted && v.Writes:
		return LiftPending
	case v.Rule.Spec.DryRun && !v.Rule.Deleting:
		return DryRun
	case v.Held && !v.WasTainted:
		return TaintPending
	case v.State == gate.StateHeld && v.Overdue:
		return Overdue
	case v.State == gate.StateHeld && v.Quarantine.Active():
		return Quarantined
	}
	return v.State
}

func rank(state gate.State) int { return slices.Index(Urgency, state) }

func (n *Node) sumUp() {
	n.State = gate.StateUnselected
	if len(n.Rules) > 0 {
		n.State = n.Rules[0].State
	}
	unclaimed := len(n.UnclaimedTaints) > 0
	if unclaimed && rank(Unclaimed) < rank(n.State) {
		n.State = Unclaimed
	}
	n.Held = unclaimed || slices.ContainsFunc(n.Rules, func(r Rule) bool { return r.Held })
	n.Status, n.Reason = n.mostUrgent()
	n.Tests = ""
	n.Freshness = ""
	for _, rule := range n.Rules {
		n.Tests = n.Tests.worst(rule.Tests)
		n.Freshness = n.Freshness.worst(rule.Freshness)
	}
}

func (n *Node) mostUrgent() (Status, string) {
	for _, status := range Statuses {
		if i := slices.IndexFunc(n.Rules, func(r Rule) bool { return r.Status == status }); i >= 0 {
			j := slices.IndexFunc(n.Rules, func(r Rule) bool { return r.Status == status && r.Reason != "" })
			return status, n.Rules[max(i, j)].Reason
		}
		if status == Held && n.Held {
			return Held, "no rule manages the taint " + n.UnclaimedTaints[0]
		}
	}
	return NotSelected, ""
}

// Only narrows the state to one rule.
func (n Node) Only(rule *gate.Rule) Node {
	n.Rules = slices.DeleteFunc(slices.Clone(n.Rules), func(r Rule) bool { return r.Name != rule.Name })
	other := func(taint string) bool { return taint != rule.Taint.String() }
	n.UnclaimedTaints = slices.DeleteFunc(slices.Clone(n.UnclaimedTaints), other)
	n.sumUp()
	return n
}

// Concerned says that a rule selects the node, or that there is something of a rule's on it.
func (n *Node) Concerned() bool { return n.Held || n.State != gate.StateUnselected }

// Holders returns the rules on whose account a taint is on the node.
func (n *Node) Holders(taint corev1.Taint) []Rule {
	id := record.IDOf(taint).String()
	var holders []Rule
	for _, rule := range n.Rules {
		if rule.Held && rule.Taint == id {
			holders = append(holders, rule)
		}
	}
	return holders
}
