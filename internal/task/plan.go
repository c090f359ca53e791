package task

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// World is all that the planner reads.
type World struct {
	// MayTest and MayReplace have the rules that may have new tasks: every node has been decided for them, and all
	// that they need can be had. A need that was found under an earlier form of a rule has no say.
	MayTest, MayReplace []*gate.Rule
	MayDeleteClaims     bool
	// Nodes has those that need something.
	Nodes  []*Node
	Ledger *Ledger
	// Active has the tasks that have not ended, with those that were just created.
	Active []*Task
	// Pods has all test pods.
	Pods    []*Pod
	Budgets map[types.UID]*Budget
	// Work names the pods that keep a node from being replaced under a rule.
	Work func(*Node, *gate.Rule) string
	// WatchingSince is from when the API server has been within reach.
	WatchingSince time.Time
	Now           time.Time
}

// Plan is what is to be done next.
type Plan struct {
	Create []*Task
	// Withdraw names the nodes whose request no rule stands behind.
	Withdraw []string
	// Spared says, by node, why a replacement that is wanted is not requested.
	Spared map[string]Spared
	Queues map[CheckID]Queue
	// Due is when time alone may change the plan.
	Due time.Time
}

// planner is the working state of one call of Next.
type planner struct {
	World
	plan Plan
}

// Next returns which tasks to create. It changes none of its arguments.
func Next(world World) Plan {
	p := &planner{world, Plan{Spared: map[string]Spared{}, Queues: map[CheckID]Queue{}}}
	p.Active = slices.Clip(p.Active)
	p.planTests()
	p.planReplacements()
	return p.plan
}

func (p *planner) create(t *Task) {
	p.plan.Create = append(p.plan.Create, t)
	p.Active = append(p.Active, t)
}

func (p *planner) wakeAt(due time.Time) { p.plan.Due = earliest(p.plan.Due, due) }

func newTask(name string, action v1alpha1.TaskAction, node *Node, rule *gate.Rule, heldSince time.Time) *Task {
	return &Task{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.NodeReadinessTaskSpec{
			Rule: rule.Name, RuleUID: rule.UID, Action: action, Node: node.Name, NodeUID: node.UID,
			MachineType: node.MachineType, BootID: node.BootID, HeldSince: new(metav1.NewTime(heldSince)),
		},
		Status: Status{Phase: v1alpha1.TaskPending},
	}
}

// turn is a node's place in a queue.
type turn[N any] struct {
	node  *Node
	need  N
	since time.Time
}

func longestFirst[N any](a, b turn[N]) int {
	return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.node.Name, b.node.Name))
}
