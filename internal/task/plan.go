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
	Rules []*gate.Rule
	// MayTest and MayRequest have the rules that may have new tasks: every node has been decided for them, and all
	// that they need can be had. A need that was found under an earlier form of a rule has no say.
	MayTest, MayRequest []*gate.Rule
	MayDeleteClaims     bool
	// Nodes has those that need something.
	Nodes  []*Node
	Ledger *Ledger
	// Active has the tasks that have not ended, with those that were just created.
	Active []*Task
	// Pods has all test pods.
	Pods    []*Pod
	Budgets map[types.UID]*Budget
	// Fleets has the rules with a repair.
	Fleets map[types.UID]Fleet
	// Work names the pods that keep a node from being rebooted or replaced under a rule.
	Work func(*Node, *gate.Rule) string
	// WatchingSince is from when the API server has been within reach.
	WatchingSince time.Time
	Now           time.Time
}

// Plan is what is to be done next.
type Plan struct {
	Create []*Task
	// Withdraw has, by node, the requests that no rule stands behind.
	Withdraw map[string][]v1alpha1.TaskAction
	// Wake has the nodes whose last decision lacks something that is known now. The value says what.
	Wake map[string]string
	// Advice is for Ledger.Advise.
	Advice map[CheckID]Advice
	// Spared says, by node, why a request that is wanted is not made.
	Spared map[string]Spared
	Queues map[CheckID]Queue
	// Due is when time alone may change the plan.
	Due time.Time
}

// planner is the working state of one call of Next.
type planner struct {
	World
	plan Plan
	// occupied has the nodes on which a test runs, or is still ending.
	occupied map[string]bool
}

// Next returns which tasks to create. It changes none of its arguments.
func Next(world World) Plan {
	p := &planner{World: world, plan: Plan{
		Withdraw: map[string][]v1alpha1.TaskAction{}, Wake: map[string]string{}, Advice: map[CheckID]Advice{},
		Spared: map[string]Spared{}, Queues: map[CheckID]Queue{},
	}}
	p.Active = slices.Clip(p.Active)
	p.countPlaces()
	p.planPairs()
	p.planTests()
	p.planRequests()
	return p.plan
}

func (p *planner) create(t *Task) {
	p.plan.Create = append(p.plan.Create, t)
	p.Active = append(p.Active, t)
}

func (p *planner) wakeAt(due time.Time) { p.plan.Due = earliest(p.plan.Due, due) }

// hasCome asks for another pass at a time that has not.
func (p *planner) hasCome(at time.Time) bool {
	if p.Now.Before(at) {
		p.wakeAt(at)
	}
	return !p.Now.Before(at)
}

func newTask(name string, action v1alpha1.TaskAction, node *Node, rule *gate.Rule, heldSince time.Time) *Task {
	t := &Task{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.NodeReadinessTaskSpec{
			Rule: rule.Name, RuleUID: rule.UID, Action: action, Node: node.Name, NodeUID: node.UID,
			MachineType: node.MachineType, BootID: node.BootID,
		},
		Status: Status{Phase: v1alpha1.TaskPending},
	}
	if !heldSince.IsZero() {
		t.Spec.HeldSince = new(metav1.NewTime(heldSince))
	}
	return t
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
