package task

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
)

// Node is what the gate's last stored decision needs for a node. It never changes.
type Node struct {
	Name, BootID, MachineType string
	UID                       types.UID
	Created                   time.Time
	// Reachable says that the kubelet reports.
	Reachable bool
	// Veto completes "the node ...", if it is not to be replaced.
	Veto string
	// Requested says that the node has the condition that requests its replacement.
	Requested, HasClaim bool

	Tests        []TestNeed
	Replacements []ReplaceNeed
}

// TestNeed is a test that is due or has failed.
type TestNeed struct {
	Rule *gate.Rule
	gate.TestStatus
	HeldSince time.Time
}

// ReplaceNeed is a new node that a rule holds, and would have replaced past its deadline.
type ReplaceNeed struct {
	Rule      *gate.Rule
	Answer    gate.Replacement
	Why       string
	HeldFor   v1alpha1.HoldCause
	HeldSince time.Time
	// Test is the one that has failed, if nothing else surely has.
	Test     *gate.TestStatus
	recovery recovery
}

// NeedsOf returns what a plan needs, or nil if that is nothing. Before is the answer for the last plan.
func NeedsOf(node *corev1.Node, plan *gate.Plan, before *Node, now time.Time) *Node {
	if before == nil || before.UID != node.UID {
		before = &Node{}
	}
	n := Node{Name: node.Name, BootID: node.Status.NodeInfo.BootID, UID: node.UID, Requested: Requested(node)}
	for i := range plan.Verdicts {
		if v := &plan.Verdicts[i]; v.Postponed {
			n.keep(before, v.Rule)
		} else if v.Rule.Enforcing() {
			n.add(v, before, now)
		}
	}
	if len(n.Tests) == 0 && len(n.Replacements) == 0 && !n.Requested {
		return nil
	}
	n.MachineType = MachineType(node)
	n.Created = node.CreationTimestamp.Time
	n.Reachable = marks.Reachable(node)
	n.Veto = marks.Veto(node)
	n.HasClaim = ClaimOf(node) != nil
	return new(n)
}

func (n *Node) keep(before *Node, rule *gate.Rule) {
	for _, need := range before.Tests {
		if need.Rule.UID == rule.UID {
			n.Tests = append(n.Tests, need)
		}
	}
	if need := before.Replacement(rule.UID); need != nil {
		n.Replacements = append(n.Replacements, *need)
	}
}

func (n *Node) add(v *gate.Verdict, before *Node, now time.Time) {
	for _, test := range v.Tests {
		if test.State.Due() || test.State == gate.TestFailed {
			n.Tests = append(n.Tests, TestNeed{v.Rule, test, v.HeldSince})
		}
	}
	if !v.Replaceable() {
		return
	}
	need := ReplaceNeed{Rule: v.Rule, Answer: v.Replacement(), HeldSince: v.HeldSince}
	if need.Answer != gate.ReplacementNone {
		need.Why = v.Why()
		need.HeldFor, _ = v.HoldCause()
	}
	failed := slices.IndexFunc(v.Tests, func(t gate.TestStatus) bool { return t.State == gate.TestFailed })
	if failed >= 0 && !v.FailsBesideTests() {
		need.Test = &v.Tests[failed]
	}
	if last := before.Replacement(v.Rule.UID); last != nil {
		need.recovery = last.recovery
	}
	need.recovery.follow(v, n.BootID, now)
	n.Replacements = append(n.Replacements, need)
}

// Replacement returns a rule's need, or nil. It may be called on nil.
func (n *Node) Replacement(rule types.UID) *ReplaceNeed {
	for i := 0; n != nil && i < len(n.Replacements); i++ {
		if n.Replacements[i].Rule.UID == rule {
			return &n.Replacements[i]
		}
	}
	return nil
}

// Asks says that a rule wants, or still accepts, the replacement of the node with a UID. It may be called on nil.
func (n *Node) Asks(rule, node types.UID) bool {
	need := n.Replacement(rule)
	return need != nil && need.Answer != gate.ReplacementNone && n.UID == node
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
		ledger.PassedSince(test.Entry.PodSpec, n.MachineType, test.Entry.EndedAt) != ""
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
		case !strings.HasPrefix(pod.Name, attemptName(n.UID, need.Rule.UID, need.Check, need.Entry)):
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
func (n *ReplaceNeed) Confirms(known *ReplaceNeed) bool {
	sameTest := n.Test == nil || known.Test != nil && known.Test.Entry.EndedAt.Equal(n.Test.Entry.EndedAt)
	return n.Answer == gate.ReplacementWanted && sameTest
}

// Requested says that a node has the condition that requests its replacement.
func Requested(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == v1alpha1.NodeConditionReplacementRequested && c.Status == corev1.ConditionTrue
	})
}
