package task

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/intern"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Node is what the gate's last stored decision needs for a node. It never changes.
type Node struct {
	Name, BootID, MachineType string
	UID                       types.UID
	Created                   time.Time
	// Reachable says that the kubelet reports.
	Reachable bool
	// Veto completes "the node ...", if it is not to be rebooted or replaced.
	Veto string
	// Marked has the actions of which some part of a request is on the node. Requested has those that are still to be met.
	Marked, Requested []v1alpha1.TaskAction
	// HasClaim says that Karpenter owns the node, and Leaving that it is being deleted.
	HasClaim, Leaving bool

	Tests    []TestNeed
	Requests []RequestNeed
}

// TestNeed is a test that is due or has failed, a retest that can start, or a test for which the node can be a partner.
// The entry and the state are those of that run. A partner's entry is empty.
type TestNeed struct {
	Rule *gate.Rule
	gate.TestStatus
	HeldSince time.Time
	// Group is that of v1alpha1.TestRun. Untainted says that the rule does not hold the node for the run.
	Group     string
	Untainted bool
	// NeverPassed is set for a retest. It stands in for Retest, which is not kept: the whole fleet may be waiting.
	NeverPassed bool
}

// RequestNeed is a held node that a rule has rebooted or replaced if it goes on failing.
type RequestNeed struct {
	Rule      *gate.Rule
	Action    v1alpha1.TaskAction
	Answer    gate.Answer
	Why       string
	HeldFor   v1alpha1.HoldCause
	HeldSince time.Time
	// Test is the one that has failed, if nothing else surely has.
	Test *gate.TestStatus
	// Repair is zero under a deadline, which has a recovery.
	Repair   gate.RepairStatus
	recovery recovery
}

// NeedsOf returns what a plan needs, or nil if that is nothing. Before is the answer for the last plan.
func NeedsOf(node *corev1.Node, plan *gate.Plan, before *Node, now time.Time) *Node {
	if before == nil || before.UID != node.UID {
		before = &Node{}
	}
	n := Node{Name: node.Name, BootID: node.Status.NodeInfo.BootID, UID: node.UID, Marked: marks.Requests(node)}
	for i := range plan.Verdicts {
		if v := &plan.Verdicts[i]; v.Postponed {
			n.keep(before, v.Rule)
		} else if v.Rule.Enforcing() {
			n.addTests(node, v)
			n.addRequest(v, before, now)
		}
	}
	if len(n.Tests) == 0 && len(n.Requests) == 0 && len(n.Marked) == 0 {
		return nil
	}
	n.MachineType = intern.String(MachineType(node))
	n.Created = node.CreationTimestamp.Time
	n.Reachable = marks.Reachable(node)
	n.Veto = marks.Veto(node)
	n.Leaving = node.DeletionTimestamp != nil
	n.HasClaim = ClaimOf(node) != nil
	n.Requested = slices.DeleteFunc(slices.Clone(n.Marked), func(action v1alpha1.TaskAction) bool {
		return !marks.Requested(node, action)
	})
	return new(n)
}

func (n *Node) keep(before *Node, rule *gate.Rule) {
	for _, need := range before.Tests {
		if need.Rule.UID == rule.UID {
			n.Tests = append(n.Tests, need)
		}
	}
	if need := before.Request(rule.UID); need != nil {
		n.Requests = append(n.Requests, *need)
	}
}

func (n *Node) addTests(node *corev1.Node, v *gate.Verdict) {
	for _, test := range v.Tests {
		need := TestNeed{Rule: v.Rule, TestStatus: test, HeldSince: v.HeldSince}
		switch retest := test.Retest; {
		case test.State.Due() || test.State == gate.TestFailed:
		case retest != nil && (retest.State == gate.TestQueued || retest.State.UnderWay()):
			need.Entry = retest.Entry
			need.State = retest.State
			need.Untainted = true
			need.NeverPassed = retest.LastPass.IsZero()
		case test.Spec.Pair != nil && (test.Spare || !test.StaysUntil.IsZero()):
			need.Entry = record.TestEntry{}
			need.Untainted = !v.Held
		default:
			continue
		}
		need.Retest = nil
		need.Group = intern.String(GroupOf(node.Labels, test.Spec))
		need.Entry.Template = intern.String(need.Entry.Template)
		n.Tests = append(n.Tests, need)
	}
}

func (n *Node) addRequest(v *gate.Verdict, before *Node, now time.Time) {
	if !v.Replaceable() && v.Repair.State == "" {
		return
	}
	need := RequestNeed{Rule: v.Rule, HeldSince: v.HeldSince, Repair: v.Repair}
	need.Action, need.Answer = v.Request()
	if need.Answer != gate.RequestNone {
		need.Why = v.Why()
		need.HeldFor, _ = v.HoldCause()
	}
	failed := slices.IndexFunc(v.Tests, func(t gate.TestStatus) bool { return t.State == gate.TestFailed })
	if failed >= 0 && !v.FailsBesideTests() {
		need.Test = &v.Tests[failed]
	}
	if last := before.Request(v.Rule.UID); last != nil {
		need.recovery = last.recovery
	}
	if v.Replaceable() {
		need.recovery.follow(v, n.BootID, now)
	}
	n.Requests = append(n.Requests, need)
}

// Request returns a rule's need, or nil. It may be called on nil.
func (n *Node) Request(rule types.UID) *RequestNeed {
	for i := 0; n != nil && i < len(n.Requests); i++ {
		if n.Requests[i].Rule.UID == rule {
			return &n.Requests[i]
		}
	}
	return nil
}

// Asks says that a rule wants, or still accepts, an action on the node with a UID. It may be called on nil.
func (n *Node) Asks(rule, node types.UID, action v1alpha1.TaskAction) bool {
	need := n.Request(rule)
	return need != nil && need.Answer != gate.RequestNone && need.Action == action && n.UID == node
}

// KeepsCharge says that what a rule's budget has paid for the node with a UID is still for its next request. After a
// restart or an outage a repair waits again before it makes that. It may be called on nil.
func (n *Node) KeepsCharge(rule, node types.UID) bool {
	need := n.Request(rule)
	return need != nil && n.UID == node && need.Action == v1alpha1.TaskActionReplace &&
		(need.Answer != gate.RequestNone || need.Repair.State != "")
}

// RequestOf returns the need that stands behind a task, or nil. It may be called on nil.
func (n *Node) RequestOf(t *Task) *RequestNeed {
	need := n.Request(t.Spec.RuleUID)
	if n.Asks(t.Spec.RuleUID, t.Spec.NodeUID, t.Spec.Action) && need.Repair.Step == t.Spec.Step {
		return need
	}
	return nil
}

// HasOtherRequest says that the node has a request for another action, and so may have none for the need's.
func (n *Node) HasOtherRequest(need *RequestNeed) bool {
	return slices.ContainsFunc(n.Marked, func(action v1alpha1.TaskAction) bool { return action != need.Action })
}

// Stands says that a need's request is on the node, and that its rule's budget, which may be nil, has paid for it.
func (n *Node) Stands(need *RequestNeed, budget *Budget) bool {
	return need.Answer != gate.RequestNone && slices.Contains(n.Requested, need.Action) && need.PaidFor(n.UID, budget)
}

// PaidFor says that the request costs nothing, or that a budget, which may be nil, has been charged for the node.
func (n *RequestNeed) PaidFor(node types.UID, budget *Budget) bool {
	return n.Action != v1alpha1.TaskActionReplace || Paid(budget, node)
}

// TestOf returns the need whose present attempt a task belongs to, or nil. It may be called on nil.
func (n *Node) TestOf(t *Task) *TestNeed {
	for i := 0; n != nil && i < len(n.Tests); i++ {
		if n.attempt(&n.Tests[i]).has(t) {
			return &n.Tests[i]
		}
	}
	return nil
}

func (n *Node) attempt(need *TestNeed) attemptID {
	return attemptOf(n.UID, need.Rule.UID, need.Check, need.Entry)
}

// NewlyConfirmed says that a failure has turned out to be the node's own, and that its record lacks that.
func (n *Node) NewlyConfirmed(test *gate.TestStatus, ledger *Ledger) bool {
	return test.State == gate.TestFailed && test.Entry.ConfirmedBy == "" &&
		ledger.confirms(&test.Entry, n.MachineType) != ""
}

// PodUse says why a pod must stay though it has no active task.
type PodUse int

// The uses.
const (
	PodUnused PodUse = iota
	// PodAwaitsTask is a pod that the attempt's first task is about to take over.
	PodAwaitsTask
	// PodHasLogs is the pod of a failure.
	PodHasLogs
)

// UseOf takes the pod's task, or nil if it has none. It may be called on nil.
func (n *Node) UseOf(pod *Pod, t *Task) PodUse {
	for i := 0; n != nil && i < len(n.Tests); i++ {
		switch need := &n.Tests[i]; {
		case need.Spec.Pair != nil || !strings.HasPrefix(pod.Name, attemptName(n.UID, need.Rule.UID, need.Check, need.Entry)):
		case t != nil && t.Status.Phase == v1alpha1.TaskFailed && !need.voids(t), t == nil && need.State == gate.TestFailed:
			return PodHasLogs
		case t == nil && pod.Task == "" && need.Stop == "":
			return PodAwaitsTask
		}
	}
	return PodUnused
}

// voids says that a task ran under another pod spec, and that the attempt is made again.
func (n *TestNeed) voids(t *Task) bool {
	return n.State.Due() && n.PodSpec != "" && n.PodSpec != t.Spec.Test.PodSpec
}

// Confirms says that a need, found again from live facts, rests on no failure that the known one has not weighed.
func (n *RequestNeed) Confirms(known *RequestNeed) bool {
	sameTest := n.Test == nil || known.Test != nil && known.Test.Entry.EndedAt.Equal(n.Test.Entry.EndedAt)
	sameStep := n.Action == known.Action && n.Repair.Step == known.Repair.Step
	return n.Answer == gate.RequestWanted && sameTest && sameStep
}
