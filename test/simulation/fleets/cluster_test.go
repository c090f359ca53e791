package fleets

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/limiter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

const (
	// health is the condition with which an agent reports a fault.
	health = "example.com/Healthy"
	// mostRounds of the gate and the planner in one tick are a hot loop.
	mostRounds = 100
	// In one of plannerFirst rounds, the planner sees a task's end before the gate does.
	plannerFirst = 16
)

// world is all that the product cannot see.
type world interface {
	// outcome says how a run ends now, and what its pods write.
	outcome(ranks []*node, began time.Time) (passes bool, message string)
	// tainted and released follow the node's taint.
	tainted(*node)
	released(*node)
	// asked follows a request that is put on the node.
	asked(*node, v1alpha1.TaskAction)
}

// node is a Node, with what the manager remembers of it.
type node struct {
	*corev1.Node
	// machine is the world's number for what is behind the Node.
	machine    int
	held, gone bool
	work       string
	// condemned is when a test failed for good on the node, if one has.
	condemned time.Time

	memory            gate.Memory
	needs             *task.Node
	counted           task.Fleet
	gateDue, tasksDue timer
}

// cluster is one rule with its nodes, and the manager's loops.
type cluster struct {
	clock
	t      testing.TB
	name   string
	world  world
	random *rand.Rand
	// runTime is the mean. A run takes up to a quarter more or less.
	runTime time.Duration
	// pruneEvery lies between two looks at all finished tasks.
	pruneEvery time.Duration
	rules      []*gate.Rule
	template   *task.Template
	nodes      map[string]*node
	serial     int
	pods       map[types.NamespacedName]*pod
	// created counts the tasks.
	created map[v1alpha1.TaskAction]int

	limiter *limiter.Limiter
	ledger  *task.Ledger
	budget  *task.Budget
	fleet   task.Fleet
	// needy has the nodes that need something.
	needy             []*node
	firstPasses       []task.FirstPass
	woken             map[string]string
	toDecide, toRun   queue
	replan            bool
	planDue, pruneDue timer
}

func newCluster(t testing.TB, name string, w world, random *rand.Rand, spec v1alpha1.NodeReadinessRuleSpec) *cluster {
	spec.EnforcementMode = v1alpha1.EnforcementModeContinuous
	spec.Taint = v1alpha1.Taint{Key: v1alpha1.TaintPrefix + "gpu", Effect: corev1.TaintEffectNoSchedule}
	rule := gate.Compile(&v1alpha1.NodeReadinessRule{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name: "gpu", UID: "00000000-rule", Generation: 1, CreationTimestamp: metav1.NewTime(start),
	}})
	c := &cluster{
		clock: clock{now: start, events: map[int64][]func(){}}, t: t, name: name, world: w, random: random,
		runTime: 2 * time.Minute, pruneEvery: 5 * time.Minute,
		rules: []*gate.Rule{rule}, template: task.NewTemplate(&corev1.PodTemplate{}),
		nodes: map[string]*node{}, pods: map[types.NamespacedName]*pod{}, created: map[v1alpha1.TaskAction]int{},
		ledger: task.NewLedger(), budget: task.BudgetOf(rule, nil, start),
	}
	c.limiter = limiter.New(func(*gate.Rule) bool { return true }, func(name string) { c.toDecide.add(c.nodes[name]) })
	c.limiter.SetRules(c.rules)
	return c
}

func testOf(test v1alpha1.TestCheck) []v1alpha1.Check {
	test.Namespace = "tests"
	test.PodTemplate = "test"
	return []v1alpha1.Check{{Name: "test", Test: &test}}
}

// run ends early once done says so.
func (c *cluster) run(end time.Time, done func() bool) {
	for c.settle(); !done() && c.advance(end); {
		c.settle()
	}
}

// settle lets the manager do all that it wants to do now.
func (c *cluster) settle() {
	for range mostRounds {
		c.toRun.drain(c.runTasks)
		if c.replan && c.random.IntN(plannerFirst) == 0 {
			c.plan()
		}
		c.toDecide.drain(c.decide)
		switch {
		case len(c.toRun.nodes)+len(c.toDecide.nodes) > 0:
		case c.replan:
			c.plan()
		default:
			return
		}
	}
	c.fail("the manager never comes to rest")
}

func (c *cluster) fail(format string, args ...any) {
	c.t.Fatalf("%s, at %s: %s", c.name, c.now.Sub(start), fmt.Sprintf(format, args...))
}

// join registers a node with the taint. Its name tells nothing of when it came.
func (c *cluster) join(machine int, zone string) *node {
	c.serial++
	name := fmt.Sprintf("%04x-%d", c.random.Uint32()>>16, c.serial)
	n := &node{machine: machine, held: true, Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(c.now.Truncate(time.Second)),
		Labels: map[string]string{corev1.LabelInstanceTypeStable: "gpu", corev1.LabelTopologyZone: zone},
	}}}
	n.Spec.Taints = []corev1.Taint{c.rules[0].NodeTaint()}
	n.Status.NodeInfo.BootID = "first"
	c.nodes[name] = n
	c.toDecide.add(n)
	return n
}

func (c *cluster) remove(n *node) {
	n.gone = true
	c.toDecide.add(n)
}

// setWork spares the gate a node on whose work nothing can depend.
func (c *cluster) setWork(n *node, work string) {
	n.work = work
	if n.needs != nil || c.rules[0].Spec.Checks[0].Test.RunsUntainted() {
		c.toDecide.add(n)
	}
}

func (c *cluster) setCondition(n *node, kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	c.dropCondition(n, kind)
	n.Status.Conditions = append(n.Status.Conditions,
		corev1.NodeCondition{Type: kind, Status: status, LastHeartbeatTime: metav1.NewTime(c.now)})
}

func (c *cluster) dropCondition(n *node, kind corev1.NodeConditionType) {
	n.Status.Conditions = slices.DeleteFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	c.toDecide.add(n)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Float64()*float64(most-least))
}

// queue merges the changes of a node, as a work queue does.
type queue struct {
	nodes  []*node
	queued map[*node]bool
}

func (q *queue) add(n *node) {
	if q.queued == nil {
		q.queued = map[*node]bool{}
	}
	if !q.queued[n] {
		q.queued[n] = true
		q.nodes = append(q.nodes, n)
	}
}

// drain leaves the nodes that are added again meanwhile.
func (q *queue) drain(work func(*node)) {
	nodes := q.nodes
	q.nodes = nil
	for _, n := range nodes {
		delete(q.queued, n)
		work(n)
	}
}
