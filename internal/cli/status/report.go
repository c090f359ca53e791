package status

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/command"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// unreleased are the statuses whose nodes are listed by cause.
var unreleased = []nodestate.Status{nodestate.Held, nodestate.Failing, nodestate.Unknown}

// Report is the command's result.
type Report struct {
	Rules []*Rule `json:"rules"`
	// Unclaimed names the nodes by each readiness taint that no rule will remove from them.
	Unclaimed map[string][]string `json:"unclaimed,omitempty"`
	command.Gaps
}

// Rule sums up one rule.
type Rule struct {
	Name            string                   `json:"name"`
	EnforcementMode v1alpha1.EnforcementMode `json:"enforcementMode"`
	Taint           string                   `json:"taint"`
	DryRun          bool                     `json:"dryRun"`
	Deleting        bool                     `json:"deleting"`
	BypassedUntil   time.Time                `json:"bypassedUntil,omitzero"`
	// Statuses counts the nodes by status, and Groups names those that are not released, by cause.
	Statuses nodestate.Tally   `json:"statuses"`
	Groups   []nodestate.Group `json:"groups,omitempty"`
	// Nodes counts by the taints that are on the nodes. Unlike in the rule's own status, a node that is failing or
	// unknown is not among its Released.
	Nodes v1alpha1.NodeCounts `json:"nodes"`
	// States counts the nodes in each state.
	States map[gate.State]int `json:"states"`
	// Tests counts the nodes by how their tests stand.
	Tests map[nodestate.Tests]int `json:"tests,omitempty"`
	// Freshness counts the nodes by the age of their passes, under retest.every. NeverIdle names those that are
	// overdue or never tested, and have work.
	Freshness map[nodestate.Freshness]int `json:"freshness,omitempty"`
	NeverIdle []string                    `json:"neverIdle,omitempty"`
	// Repairs names the nodes in each state of repair. RepairPaused says why no step starts, if none does.
	Repairs      map[gate.RepairState][]string `json:"repairs,omitempty"`
	RepairPaused string                        `json:"repairPaused,omitempty"`
	// AwaitingTurn names the released nodes that stay in service until they can be tested.
	AwaitingTurn []string `json:"awaitingTurn,omitempty"`
	// Unschedulable counts the held nodes in service that take no pods anyway.
	Unschedulable int `json:"unschedulable,omitempty"`
	// Replacements is the budget that the controller last reported.
	Replacements *v1alpha1.ReplacementBudget `json:"replacements,omitempty"`
	// WouldHold counts the nodes that a dry-run rule would hold.
	WouldHold int `json:"wouldHold,omitempty"`
	// Blockers has the most common first.
	Blockers []*Blocker `json:"blockers,omitempty"`
	Problems []string   `json:"problems,omitempty"`

	rule *gate.Rule
	// uncounted says that neither the nodes nor the controller's counts could be had.
	uncounted bool
	groups    nodestate.Groups
}

// Blocker is a requirement that keeps nodes held, or is about to.
type Blocker struct {
	// Unmet has the reason of the first of the nodes.
	v1alpha1.Unmet
	Nodes []string `json:"nodes"`
}

func summarize(survey *cluster.Survey, only string) *Report {
	report := &Report{Rules: []*Rule{}, Unclaimed: map[string][]string{}, Gaps: command.Gaps{Unseen: survey.Unseen()}}
	summaries := map[*gate.Rule]*Rule{}
	for _, rule := range survey.Compiled {
		if only == "" || rule.Name == only {
			summaries[rule] = newRule(survey, rule)
			report.Rules = append(report.Rules, summaries[rule])
		}
	}
	for i := range survey.Nodes {
		node := nodestate.Of(&survey.Nodes[i])
		report.noteUnclaimed(&node, only != "")
		for _, s := range node.Rules {
			if s.Verdict != nil && summaries[s.Verdict.Rule] != nil {
				summaries[s.Verdict.Rule].count(node.Name, s)
			}
		}
	}
	for _, rule := range report.Rules {
		rule.Groups = rule.groups.List()
		slices.SortStableFunc(rule.Blockers, func(a, b *Blocker) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
	}
	return report
}

// noteUnclaimed keeps, in a report about one rule, only that rule's taint.
func (r *Report) noteUnclaimed(node *nodestate.Node, oneRule bool) {
	for _, taint := range node.UnclaimedTaints {
		if !oneRule || slices.ContainsFunc(r.Rules, func(rule *Rule) bool { return rule.Taint == taint }) {
			r.Unclaimed[taint] = append(r.Unclaimed[taint], node.Name)
		}
	}
}

func newRule(survey *cluster.Survey, rule *gate.Rule) *Rule {
	r := &Rule{
		Name: rule.Name, EnforcementMode: rule.Spec.EnforcementMode, Taint: rule.Taint.String(),
		DryRun: rule.Spec.DryRun, Deleting: rule.Deleting,
		States: map[gate.State]int{}, Tests: map[nodestate.Tests]int{}, rule: rule,
		Freshness: map[nodestate.Freshness]int{}, Repairs: map[gate.RepairState][]string{},
		Statuses: nodestate.Tally{nodestate.Held: 0, nodestate.Failing: 0, nodestate.Unknown: 0, nodestate.Released: 0},
	}
	if rule.Bypass.Active(survey.Now) {
		r.BypassedUntil = rule.Bypass.Until
	}
	if rule.MakesRequests() && rule.Spec.Repair != nil {
		r.RepairPaused = survey.Repairs(rule).Pause()
	}
	for _, problem := range survey.Problems(rule) {
		r.Problems = append(r.Problems, problem.Message())
	}
	// Only the controller knows which of its writes fail, and what it may not read.
	status := survey.Source(rule.Name).Status
	r.Replacements = status.Replacements
	r.Nodes.Failed = int32(len(status.FailedNodes))
	if status.Nodes != nil {
		r.Nodes.Failed = status.Nodes.Failed
	}
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	notReady := ready != nil && ready.Status == metav1.ConditionFalse
	if notReady && len(r.Problems) == 0 && !rule.Deleting {
		r.Problems = append(r.Problems, "the controller reports "+ready.Reason+": "+ready.Message)
	}
	if rule.Bypass.Fault != "" {
		r.Problems = append(r.Problems, rule.Bypass.Fault)
	}
	return r
}

func (r *Rule) count(node string, s nodestate.Rule) {
	if !s.Verdict.Selected && !s.Held {
		return
	}
	r.States[s.State]++
	r.Nodes.Matched++
	switch s.Status {
	case nodestate.Held:
		r.Nodes.Held++
	case nodestate.Released:
		r.Nodes.Released++
	}
	if s.Verdict.Overdue {
		r.Nodes.Overdue++
	}
	if s.Quarantine.Active() {
		r.Nodes.Quarantined++
	}
	if s.Held && s.Verdict.Unschedulable && !s.Verdict.Phase.Joining() {
		r.Unschedulable++
	}
	r.Statuses[s.Status]++
	if slices.Contains(unreleased, s.Status) {
		r.groups.Add(node, &s)
	}
	r.countTasks(node, s)
	if s.Verdict.State == gate.StateHeld {
		if r.DryRun {
			r.WouldHold++
		}
		for _, unmet := range s.Unmet {
			r.block(node, unmet)
		}
	}
}

func (r *Rule) countTasks(node string, s nodestate.Rule) {
	if s.Repair != nil {
		r.Repairs[s.Repair.State] = append(r.Repairs[s.Repair.State], node)
	}
	if s.Freshness != "" {
		r.Freshness[s.Freshness]++
	}
	if s.RetestAwaits != "" {
		r.NeverIdle = append(r.NeverIdle, node)
	}
	if s.Tests != "" {
		r.Tests[s.Tests]++
	}
	if s.AwaitsTurn() {
		r.AwaitingTurn = append(r.AwaitingTurn, node)
	}
}

func (r *Rule) block(node string, unmet v1alpha1.Unmet) {
	i := slices.IndexFunc(r.Blockers, func(b *Blocker) bool { return b.Kind == unmet.Kind && b.Name == unmet.Name })
	if i < 0 {
		i, r.Blockers = len(r.Blockers), append(r.Blockers, &Blocker{Unmet: unmet})
	}
	r.Blockers[i].Nodes = append(r.Blockers[i].Nodes, node)
}

// useReportedCounts is for a reader who may not list nodes.
func (r *Report) useReportedCounts(rules *cluster.Rules) {
	for _, rule := range r.Rules {
		counts := rules.Source(rule.Name).Status.Nodes
		if counts == nil {
			r.Miss("the controller has reported no counts for rule %s", rule.Name)
			rule.uncounted = true
			continue
		}
		// The controller counts all that are not held as released, whether they pass or not.
		rule.Nodes = *counts
		rule.Nodes.Released = 0
		rule.Statuses[nodestate.Held] = int(counts.Held)
		rule.Statuses[nodestate.Unknown] = int(counts.Released)
	}
}
