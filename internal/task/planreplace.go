package task

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// Spared says why a rule does not have a node replaced.
type Spared struct {
	NodeUID   types.UID
	Rule, Why string
}

func (p *planner) planReplacements() {
	// A task pays when it makes its request. Until then its share is set aside in these copies.
	budgets := map[types.UID]*Budget{}
	for rule, budget := range p.Budgets {
		budgets[rule] = budget.DeepCopy()
	}
	var line []turn[*ReplaceNeed]
	for _, node := range p.Nodes {
		active := p.replacementOf(node)
		for i := range node.Replacements {
			switch need := &node.Replacements[i]; {
			case need.Answer == gate.ReplacementNone || budgets[need.Rule.UID] == nil:
			case active == nil && slices.Contains(p.MayReplace, need.Rule):
				line = append(line, turn[*ReplaceNeed]{node, need, need.HeldSince})
			case active != nil && active.Spec.RuleUID == need.Rule.UID:
				Charge(budgets[need.Rule.UID], node, need, p.Ledger, p.Now)
			}
		}
	}
	slices.SortStableFunc(line, longestFirst)
	for _, next := range line {
		if p.replacementOf(next.node) == nil && p.admit(next.node, next.need, budgets[next.need.Rule.UID]) {
			delete(p.plan.Spared, next.node.Name)
			p.create(p.newReplacement(next.node, next.need))
		}
	}
	for _, node := range p.Nodes {
		if node.Requested && !p.stands(node, budgets) {
			p.plan.Withdraw = append(p.plan.Withdraw, node.Name)
		}
	}
}

// replacementOf returns the task that a rule still stands behind, or nil. A node has one at a time.
func (p *planner) replacementOf(node *Node) *Task {
	if len(node.Replacements) == 0 {
		return nil
	}
	for _, t := range p.Active {
		if t.Spec.Action == v1alpha1.TaskActionReplace && node.Asks(t.Spec.RuleUID, t.Spec.NodeUID) {
			return t
		}
	}
	return nil
}

// admit says whether a node gets a task, and if so sets its share aside.
func (p *planner) admit(node *Node, need *ReplaceNeed, budget *Budget) bool {
	if node.Requested && Paid(budget, node.UID) {
		return true // The request stands, and lacks only its task.
	}
	if need.Answer != gate.ReplacementWanted || node.HasClaim && !p.MayDeleteClaims {
		return false
	}
	if need.Test != nil && node.NewlyConfirmed(need.Test, p.Ledger) {
		return false // The task is to have that in its cause.
	}
	if due := node.NotBefore(need, p.WatchingSince); p.Now.Before(due) {
		p.wakeAt(due)
		return false
	}
	why := Objection(node, p.Work(node, need.Rule))
	if why == "" {
		why = Charge(budget, node, need, p.Ledger, p.Now)
	}
	if why != "" {
		p.plan.Spared[node.Name] = Spared{node.UID, need.Rule.Name, why}
	}
	return why == ""
}

// Objection says what on a node keeps it from being replaced, if anything does.
func Objection(node *Node, work string) string {
	switch {
	case work != "":
		return "the node has work: " + work
	case node.Veto != "":
		return "the node " + node.Veto
	}
	return ""
}

func (p *planner) stands(node *Node, budgets map[types.UID]*Budget) bool {
	return slices.ContainsFunc(node.Replacements, func(need ReplaceNeed) bool {
		return need.Answer != gate.ReplacementNone && Paid(budgets[need.Rule.UID], node.UID)
	})
}

func (p *planner) newReplacement(node *Node, need *ReplaceNeed) *Task {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s", node.UID, need.Rule.UID))
	name, earlier := fmt.Sprintf("replace-%x", sum[:8]), int32(0)
	for slices.ContainsFunc(p.Ledger.OnNode(node.Name), func(t *Task) bool { return t.Name == numbered(name, earlier) }) {
		earlier++
	}
	t := newTask(numbered(name, earlier), v1alpha1.TaskActionReplace, node, need.Rule, need.HeldSince)
	t.Spec.HeldFor = need.HeldFor
	t.Status.Cause = text.Plain(need.Why, record.FailureLimit)
	if need.Test != nil {
		t.Spec.Check = need.Test.Check
		t.Status.Cause += "; " + Evidence(need.Test.Entry)
	}
	return t
}

// Evidence says whether a test's failure is known to be the node's own.
func Evidence(entry record.TestEntry) string {
	if entry.ConfirmedBy == "" {
		return "no other node of its machine type has passed since"
	}
	return "node " + entry.ConfirmedBy + ", of the same machine type, has passed since"
}
