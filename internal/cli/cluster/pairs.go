package cluster

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// AwaitsPairing says that it depends on other nodes how a test in pairs goes on.
func (d *Decided) AwaitsPairing() bool {
	return slices.ContainsFunc(d.Plan.Verdicts, func(v gate.Verdict) bool {
		return slices.ContainsFunc(v.Tests, func(test gate.TestStatus) bool {
			return test.Spec.Pair != nil && (test.State == gate.TestQueued || !test.StaysUntil.IsZero())
		})
	})
}

// pair has the controller's planner say who has no partner, and who is needed as one. The survey must have all nodes.
func (s *Survey) pair() {
	ledger := s.Facts.Ledger()
	if ledger == nil || !slices.ContainsFunc(s.Nodes, func(d Decided) bool { return d.AwaitsPairing() }) {
		return
	}
	for _, rule := range s.Compiled {
		if rule.HasPairs() && slices.ContainsFunc(s.Facts.Problems(rule), ours) {
			return // A partner that cannot be seen must not count as missing.
		}
	}
	world := task.World{Rules: s.Compiled, MayTest: s.Compiled, Ledger: ledger, Active: ledger.Active(), Now: s.Now}
	for i := range s.Nodes {
		if needs := task.NeedsOf(s.Nodes[i].Node, &s.Nodes[i].Plan, nil, s.Now); needs != nil {
			world.Nodes = append(world.Nodes, needs)
		}
	}
	ledger.Advise(task.Next(world).Advice)
	for i := range s.Nodes {
		if s.Nodes[i].AwaitsPairing() {
			s.Nodes[i] = s.Decide(s.Nodes[i].Node, s.Now)
		}
	}
}
