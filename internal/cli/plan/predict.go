package plan

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/advice"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/limiter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// predict decides about every node with the files' rules in place of the stored ones.
func (p *planner) predict(ctx context.Context) error {
	planned := slices.DeleteFunc(slices.Clone(p.report.Rules), func(r *Rule) bool { return !r.sound() })
	if len(planned) == 0 {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(p.stored.Compiled), func(stored *gate.Rule) bool {
		return slices.ContainsFunc(planned, func(r *Rule) bool { return r.Name == stored.Name })
	})
	var applied []v1alpha1.NodeReadinessRule
	for _, other := range others {
		applied = append(applied, *p.stored.Source(other.Name))
	}
	after := &cluster.Rules{}
	for _, template := range p.templates {
		after.Templates = append(after.Templates, p.client.AsStored(ctx, template))
	}
	for _, rule := range planned {
		applied, after.Compiled = append(applied, *rule.applied), append(after.Compiled, rule.settled)
	}
	// Of the other rules, only one with the same taint has a say in what becomes of it.
	for _, other := range others {
		if slices.ContainsFunc(planned, func(r *Rule) bool { return r.settled.Taint == other.Taint }) {
			after.Compiled = append(after.Compiled, other)
		}
	}
	slices.SortFunc(after.Compiled, gate.ByName)
	survey, err := p.client.Survey(ctx, after, "")
	if err := p.tolerate(err, "the nodes, and so what the rules would do"); err != nil {
		return err
	}
	p.report.Unseen = append(p.report.Unseen, after.Unseen()...)
	grant(survey, planned)
	weigher := p.client.Weigher(ctx, "")
	for _, rule := range planned {
		rule.findClashes(applied)
		if err == nil {
			rule.sortNodes(survey)
		}
		rule.warn(survey, survey.Problems(rule.settled))
		p.planTests(ctx, rule, survey)
		p.planReplacements(weigher, rule, survey)
		p.planRepairs(weigher, rule, survey)
		p.checkRequests(ctx, rule, survey)
	}
	if err := p.findLockedOut(ctx, planned, survey); err != nil {
		return err
	}
	p.checkTasks(ctx, planned)
	return p.findEvictions(ctx, planned)
}

func verdictOf(decided *cluster.Decided, rule *gate.Rule) *gate.Verdict {
	return cmp.Or(gate.VerdictOf(decided.Plan.Verdicts, rule.UID), &gate.Verdict{})
}

// admit returns the indexes of the waiting nodes that a rule's limit has room for.
func admit(survey *cluster.Survey, rule *gate.Rule) (admitted []int) {
	var usage limiter.Usage
	waiting, wanted := map[limiter.Claim][]int{}, map[limiter.Claim]int{}
	for i := range survey.Nodes {
		v := verdictOf(&survey.Nodes[i], rule)
		if !v.Selected || v.Phase.Joining() {
			continue
		}
		usage.InService++
		switch claim := limiter.ClaimOf(v); {
		case v.TakesPlace():
			usage.Held.Add(v.Unschedulable, 1)
		case v.State == gate.StateWaiting:
			waiting[claim] = append(waiting[claim], i)
			wanted[claim]++
		}
	}
	for claim, room := range usage.Grant(rule, wanted) {
		admitted = append(admitted, waiting[claim][:room]...)
	}
	return admitted
}

// grant hands out the room under each limit, and decides again about the nodes that get it.
func grant(survey *cluster.Survey, planned []*Rule) {
	granted := map[int]map[types.UID]gate.Place{}
	for _, rule := range planned {
		for _, i := range admit(survey, rule.settled) {
			if granted[i] == nil {
				granted[i] = map[types.UID]gate.Place{}
			}
			granted[i][rule.settled.UID] = gate.PlaceGranted
		}
	}
	for i, rules := range granted {
		facts := gate.Facts{Observer: survey.Facts, Places: rules}
		survey.Nodes[i].Plan = gate.Decide(survey.Nodes[i].Node, survey.Compiled, facts, survey.Now)
	}
}

func (r *Rule) sortNodes(survey *cluster.Survey) {
	n := &Nodes{
		Total: len(survey.Nodes), Statuses: nodestate.Tally{},
		Taint: []string{}, Release: []string{}, Keep: []string{}, Spare: []string{}, Unknown: []string{},
	}
	for i := range survey.Nodes {
		name, v := survey.Nodes[i].Node.Name, verdictOf(&survey.Nodes[i], r.settled)
		// Whether the taint would come, stay or go is as unknown as a check that could not be read.
		status := nodestate.StatusOf(&survey.Nodes[i], v, v.Held && !survey.Hides(v))
		n.Statuses[status]++
		if v.Selected {
			n.Selected++
			n.noteLifeCycle(name, v)
		}
		switch {
		case status == nodestate.Unknown && v.State != gate.StateBypassed:
			n.Unread = append(n.Unread, name)
		case v.Held && !v.WasTainted:
			n.Taint, n.reason = append(n.Taint, name), cmp.Or(n.reason, v.Why())
		case v.Held:
			n.Keep = append(n.Keep, name)
		case v.WasTainted && !v.Tainted && v.Writes:
			n.Release = append(n.Release, name)
		case v.State == gate.StateWaiting && !v.AwaitsTurn():
			n.Spare = append(n.Spare, name)
			n.limit = max(n.limit, v.Limit)
		case v.State == gate.StateSpared:
			n.Unknown = append(n.Unknown, name)
		}
	}
	r.Nodes = n
}

func (n *Nodes) noteLifeCycle(name string, v *gate.Verdict) {
	if v.State == gate.StateBypassed {
		n.Bypassed = append(n.Bypassed, name)
	}
	if v.Quarantine.Active() {
		n.Quarantined = append(n.Quarantined, name)
	}
	if v.Unschedulable && !v.Phase.Joining() && (v.Held || v.State == gate.StateWaiting) {
		n.Unschedulable = append(n.Unschedulable, name)
	}
}

// findClashes is as strict as the webhook: a clash is an error only between enforcing rules.
func (r *Rule) findClashes(all []v1alpha1.NodeReadinessRule) {
	for _, clash := range advice.Clashes(r.applied, all) {
		if clash.OtherEnforces {
			r.Clashes = append(r.Clashes, clash.Other.Name)
		}
		if clash.Refused {
			r.Errors = append(r.Errors, clash.Message())
		} else {
			r.Warnings = append(r.Warnings, clash.Message())
		}
	}
}

func (r *Rule) warn(survey *cluster.Survey, problems []gate.Problem) {
	for _, problem := range problems {
		r.Warnings = append(r.Warnings, "the rule would not be Ready: "+problem.Message())
	}
	if r.settled.Unlimited && r.settled.Evicts() {
		r.Warnings = append(r.Warnings,
			"the cluster's CRD has no maxHeld, so nothing limits the nodes that NoExecute empties: apply the release's crds.yaml")
	}
	if r.settled.Bypass.Active(survey.Now) {
		r.Warnings = append(r.Warnings,
			"the rule is bypassed until "+text.Moment(r.settled.Bypass.Until)+", and taints no node before then")
	}
	switch n := r.Nodes; {
	case n == nil:
	case n.Selected == 0:
		r.Warnings = append(r.Warnings,
			"the rule selects no node today: check nodeSelector, unless its nodes are still to come")
	case n.Selected > 1 && len(n.Taint)+len(n.Spare) == n.Selected:
		r.Warnings = append(r.Warnings, "every selected node fails: look for a typo, or start the agent first")
	}
}
