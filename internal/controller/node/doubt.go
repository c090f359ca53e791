package node

import (
	"context"
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// doubts is what a pass has done to be sure of the failures that it acts on. The lock of the patch covers only the
// node. All else comes from other watches, any of which may be behind.
type doubts struct {
	settled []*gate.Rule
	// behind has the taints of the rules that must wait for a watch.
	behind []record.TaintID
}

// verify compares with the API server what a plan holds against a node in service. It says whether it has, as the
// plan must then be made again.
func (p *pass) verify(ctx context.Context, d *decision) (looked bool) {
	for i := range d.Verdicts {
		v := &d.Verdicts[i]
		if !v.Writes || slices.Contains(p.doubts.settled, v.Rule) || !needsProof(v) {
			continue
		}
		p.endTurn()
		p.doubts.settled = append(p.doubts.settled, v.Rule)
		if p.behind(ctx, d, v) {
			p.doubts.behind = append(p.doubts.behind, v.Rule.Taint)
		}
		looked = true
	}
	return looked
}

// remaining returns the taints that must still wait. The node may have rebooted or been replaced since the look, and
// one that is joining gets its taint at once.
func (ds *doubts) remaining(d *decision) []record.TaintID {
	return slices.DeleteFunc(slices.Clone(ds.behind), func(taint record.TaintID) bool {
		return !slices.ContainsFunc(d.Verdicts, func(v gate.Verdict) bool { return v.Rule.Taint == taint && needsProof(&v) })
	})
}

func needsProof(v *gate.Verdict) bool { return lasting(v) || heldForCheck(v) }

func newlyHeld(v *gate.Verdict) bool { return v.Held && !v.WasHeld && !v.Phase.Joining() }

// lasting says that the plan does what a later one cannot take back.
func lasting(v *gate.Verdict) bool { return v.CountsFailure || newlyHeld(v) && v.Rule.Evicts() }

func heldForCheck(v *gate.Verdict) bool {
	return newlyHeld(v) && slices.ContainsFunc(v.Findings, func(f gate.Finding) bool {
		return f.Kind == v1alpha1.RequirementCheck && f.Outcome == gate.Fail
	})
}

// behind always asks for DaemonSets: once one is gone its check is unknown, and that would never end the hold.
func (p *pass) behind(ctx context.Context, d *decision, v *gate.Verdict) bool {
	restsOnChecks := v.CountsFailure || heldForCheck(v)
	return restsOnChecks && p.facts.DaemonSetsBehind(ctx, v.Rule, d.at) ||
		restsOnChecks && lasting(v) && p.facts.PodsBehind(ctx, v.Rule, p.name) ||
		newlyHeld(v) && v.Rule.Evicts() && v.Rule.HasTests() && p.facts.WorkBehind(ctx, v.Rule, p.name) ||
		lasting(v) && p.Rules.Behind(ctx, v.Rule)
}

// without returns the decision less all that concerns some taints.
func (d *decision) without(taints []record.TaintID) *decision {
	if len(taints) == 0 {
		return d
	}
	narrowed := *d
	narrowed.facts.Postponed = slices.Concat(d.facts.Postponed, taints)
	narrowed.Plan = gate.Decide(d.node, d.rules.Rules, narrowed.facts, d.at)
	return &narrowed
}
