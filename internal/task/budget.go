package task

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const (
	// chargeLifetime is when a replacement comes back by itself.
	chargeLifetime = 24 * time.Hour
	// mostUnconfirmed bounds a list that each new pod spec can lengthen. The oldest go.
	mostUnconfirmed = 100
)

// Budget is a rule's, as its status has it.
type Budget = v1alpha1.ReplacementBudget

// BudgetOf returns a copy of a rule's budget, or nil if it has none. No edit of the rule gives a replacement back, not
// even one that stops it from replacing nodes for a while. One that is only counted is dated from now.
func BudgetOf(rule *gate.Rule, stored *Budget, now time.Time) *Budget {
	budget := stored.DeepCopy()
	switch {
	case !rule.MakesRequests() && (budget == nil || budget.Used == 0 && len(budget.Unconfirmed) == 0):
		return nil
	case !rule.MakesRequests():
		budget.Requests = nil
	case budget == nil:
		budget = &Budget{}
	}
	if rule.MakesRequests() {
		budget.Limit = maxReplacements(&rule.Spec)
	}
	for len(budget.Charges) < int(min(budget.Used, 5000)) {
		budget.Charges = append(budget.Charges, v1alpha1.ReplacementCharge{At: *moment(now)})
	}
	budget.Used = int32(len(budget.Charges))
	return budget
}

func maxReplacements(spec *v1alpha1.NodeReadinessRuleSpec) int32 {
	if spec.Repair != nil {
		return ptr.Deref(spec.Repair.MaxReplacements, v1alpha1.DefaultMaxReplacements)
	}
	return ptr.Deref(spec.Deadline.MaxReplacements, v1alpha1.DefaultMaxReplacements)
}

// FirstPass is a new node that has passed a rule.
type FirstPass struct {
	MachineType string
	At          time.Time
}

// Settle gives back what is owed: one replacement for each new node of its machine type that has passed since, and
// all that are a day old. It returns when time alone gives back the next.
func Settle(budget *Budget, passes []FirstPass, ledger *Ledger, now time.Time) (next time.Time) {
	for _, pass := range passes {
		i := slices.IndexFunc(budget.Charges, func(charge v1alpha1.ReplacementCharge) bool {
			return ptr.Deref(charge.MachineType, pass.MachineType) == pass.MachineType && !pass.At.Before(charge.At.Time)
		})
		if i >= 0 {
			budget.Charges = slices.Delete(budget.Charges, i, i+1)
		}
	}
	budget.Charges = slices.DeleteFunc(budget.Charges, func(charge v1alpha1.ReplacementCharge) bool {
		return !now.Before(charge.At.Add(chargeLifetime))
	})
	budget.Used = int32(len(budget.Charges))
	budget.Unconfirmed = slices.DeleteFunc(budget.Unconfirmed, func(u v1alpha1.UnconfirmedReplacement) bool {
		return ledger.PassedSince(u.PodSpec, u.MachineType, u.At.Time) != ""
	})
	for _, charge := range budget.Charges {
		next = earliest(next, charge.At.Add(chargeLifetime))
	}
	return next
}

// Paid says that a budget, which may be nil, has been charged for a node's present request.
func Paid(budget *Budget, node types.UID) bool {
	return budget != nil &&
		slices.ContainsFunc(budget.Requests, func(r v1alpha1.ReplacementRequest) bool { return r.NodeUID == node })
}

// Charge takes from the budget what a request for a node costs, unless that has been done. So a restart between the
// charge and the request costs no second one. If the node may not have the request, it changes nothing and says why.
func Charge(budget *Budget, node *Node, need *RequestNeed, ledger *Ledger, now time.Time) (refusal string) {
	keepsNode := need.Action != v1alpha1.TaskActionReplace
	paid := !keepsNode && Paid(budget, node.UID)
	if paid && slices.Contains(node.Requested, need.Action) {
		return ""
	}
	// What was paid for may have been another failure, which has ended before the request was made.
	unconfirmed, refusal := blame(budget, node, need.Test, ledger)
	switch {
	case refusal != "":
		return refusal
	case !keepsNode && !paid && budget.Spent():
		return "the rule has used up its maxReplacements"
	case unconfirmed:
		budget.Unconfirmed = append(budget.Unconfirmed[max(0, len(budget.Unconfirmed)+1-mostUnconfirmed):],
			v1alpha1.UnconfirmedReplacement{
				At: *moment(now), NodeUID: node.UID, PodSpec: need.Test.Entry.PodSpec, MachineType: node.MachineType,
			})
	}
	if keepsNode || paid {
		return ""
	}
	budget.Charges = append(budget.Charges, v1alpha1.ReplacementCharge{At: *moment(now), MachineType: &node.MachineType})
	budget.Used = int32(len(budget.Charges))
	budget.Requests = append(budget.Requests, v1alpha1.ReplacementRequest{NodeName: node.Name, NodeUID: node.UID})
	return ""
}

// blame weighs a failed test, which may be nil. Yesterday's passes say nothing about today's image, driver or switch,
// so until another node of the type has passed since, only one is given up.
func blame(budget *Budget, node *Node, test *gate.TestStatus, ledger *Ledger) (unconfirmed bool, refusal string) {
	if test == nil || test.Entry.ConfirmedBy != "" {
		return false, ""
	}
	first := slices.IndexFunc(budget.Unconfirmed, func(u v1alpha1.UnconfirmedReplacement) bool {
		return u.PodSpec == test.Entry.PodSpec && u.MachineType == node.MachineType
	})
	switch {
	case test.Entry.Doubtful:
		return true, "the node has none of the peerLabels of test " + test.Check + ", so it may just be older hardware"
	case !ledger.HasPassed(test.Entry.PodSpec):
		return true, "no node has passed test " + test.Check + " with its present PodTemplate, so the test may be wrong"
	case first < 0:
		return true, ""
	case budget.Unconfirmed[first].NodeUID == node.UID:
		return false, ""
	}
	return true, "a node of its machine type has been replaced or rebooted for test " + test.Check +
		", and none has passed since"
}
