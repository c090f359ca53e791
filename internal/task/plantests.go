package task

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// kubeletLag is how long past its grace period a pod that is being deleted keeps its place. On a node that is
// unreachable, or if it hangs in a driver, it stays for ever.
const kubeletLag = 10 * time.Second

// CheckID is one test of one rule.
type CheckID struct {
	Rule  types.UID
	Check string
}

// Queue counts the places of a test that are taken under maxConcurrent, and the nodes that wait for one.
type Queue struct{ Taken, Waiting int }

func (p *planner) planTests() {
	lines, retests := map[CheckID][]turn[*TestNeed]{}, map[CheckID][]turn[*TestNeed]{}
	for _, node := range p.Nodes {
		p.confirmFailures(node)
		for i := range node.Tests {
			need := &node.Tests[i]
			noPlace := need.Untainted && p.plan.Queues[need.id()].Taken >= need.placesForRetests()
			if need.State != gate.TestQueued || need.Spec.Pair != nil || noPlace {
				continue
			}
			if next, ready := p.turnOf(node, need); ready && need.Untainted {
				retests[need.id()] = append(retests[need.id()], next)
			} else if ready {
				lines[need.id()] = append(lines[need.id()], next)
			}
		}
	}
	for id, line := range lines {
		waiting := p.start(line, line[0].need.Spec.MaxConcurrentOrDefault())
		p.plan.Queues[id] = Queue{Taken: p.plan.Queues[id].Taken, Waiting: waiting}
	}
	for _, id := range slices.SortedFunc(maps.Keys(retests), CheckID.compare) {
		p.start(retests[id], retests[id][0].need.placesForRetests())
	}
}

func (id CheckID) compare(other CheckID) int {
	return cmp.Or(cmp.Compare(id.Rule, other.Rule), cmp.Compare(id.Check, other.Check))
}

func (n *TestNeed) id() CheckID { return CheckID{n.Rule.UID, n.Check} }

// placesForRetests leaves half of them to the nodes that are held for the test.
func (n *TestNeed) placesForRetests() int { return (n.Spec.MaxConcurrentOrDefault() + 1) / 2 }

// start gives tasks to the first of one test's line, until it has so many. It returns how many nodes are left.
func (p *planner) start(line []turn[*TestNeed], places int) (waiting int) {
	line = slices.DeleteFunc(line, func(next turn[*TestNeed]) bool { return p.occupied[next.node.Name] })
	if len(line) == 0 {
		return 0
	}
	free := min(len(line), max(0, places-p.plan.Queues[line[0].need.id()].Taken))
	if free > 0 {
		slices.SortFunc(line, longestFirst)
	}
	for _, next := range line[:free] {
		p.createTest(p.newTest(next.node, next.need))
	}
	return len(line) - free
}

func (p *planner) createTest(t *Task) {
	p.create(t)
	p.takePlace(CheckID{t.Spec.RuleUID, t.Spec.Check})
	for _, side := range Sides(t) {
		p.occupied[side.Spec.Node] = true
	}
}

// confirmFailures has the gate record the pass of another node that makes a failure a node's own.
func (p *planner) confirmFailures(node *Node) {
	for i := range node.Tests {
		if node.NewlyConfirmed(&node.Tests[i].TestStatus, p.Ledger) {
			p.plan.Wake[node.Name] += "confirmed " + node.Tests[i].Check
		}
	}
}

func (p *planner) takePlace(id CheckID) {
	queue := p.plan.Queues[id]
	queue.Taken++
	p.plan.Queues[id] = queue
}

func (p *planner) countPlaces() {
	p.occupied = map[string]bool{}
	placed := map[types.NamespacedName]bool{}
	for _, t := range p.Active {
		if t.Spec.Test == nil {
			continue
		}
		for _, side := range Sides(t) {
			p.occupied[side.Spec.Node] = true
			placed[PodOf(side)] = true
		}
		if t.Status.Reason != v1alpha1.TaskNodeUnreachable && t.Status.Reason != v1alpha1.TaskAwaitingPeers {
			p.takePlace(CheckID{t.Spec.RuleUID, t.Spec.Check})
		}
	}
	for _, pod := range p.Pods {
		awaitsTask := pod.Task == "" && pod.GoneBy.IsZero()
		if pod.Ended || placed[pod.NamespacedName] || awaitsTask {
			continue
		}
		if end := pod.GoneBy.Add(kubeletLag); !pod.GoneBy.IsZero() {
			if !p.Now.Before(end) {
				continue
			}
			p.wakeAt(end)
		}
		p.occupied[pod.Node] = true
		p.takePlace(CheckID{pod.Rule, pod.Check})
	}
}

// turnOf is not ready while the gate has yet to see the attempt's last task, which may have a result.
func (p *planner) turnOf(node *Node, need *TestNeed) (next turn[*TestNeed], ready bool) {
	next = turn[*TestNeed]{node, need, need.HeldSince}
	if need.Untainted {
		next.since = need.Entry.DueAt // The oldest pass goes first.
		if need.NeverPassed {
			next.since = time.Time{}
		}
	}
	last := p.Ledger.latest(node.Name, node.attempt(need))
	if setbacksUpTo(last, need.PodSpec) > 0 {
		next.since = EndedAt(last) // So that a node whose pod never starts holds up no other.
	}
	return next, p.mayTest(node, need) && (last == nil || last.Name == need.Task)
}

// mayTest also waits for the end of an outage before a run that may overlap work, as that would have no result.
func (p *planner) mayTest(node *Node, need *TestNeed) bool {
	if need.Untainted && !p.hasCome(p.WatchingSince.Add(time.Second)) {
		return false
	}
	return slices.Contains(p.MayTest, need.Rule) && !p.occupied[node.Name]
}

func (p *planner) newTest(node *Node, need *TestNeed) *Task {
	run := &v1alpha1.TestRun{
		Namespace: need.Spec.Namespace, PodTemplate: need.Spec.PodTemplate, PodSpec: need.PodSpec,
		TemplateDigest: need.TemplateDigest, Group: need.Group, TestTurn: p.nextTurn(node, need),
	}
	name := numbered(attemptName(node.UID, need.Rule.UID, need.Check, need.Entry), run.Restarts)
	t := newTask(name, v1alpha1.TaskActionTest, node, need.Rule, need.HeldSince)
	t.Spec.Check = need.Check
	t.Spec.Test = run
	t.Status.Cause = need.Entry.Cause.Words()
	return t
}

func (p *planner) nextTurn(node *Node, need *TestNeed) v1alpha1.TestTurn {
	last := p.Ledger.latest(node.Name, node.attempt(need))
	next := v1alpha1.TestTurn{
		DueAt: metav1.NewMicroTime(need.Entry.DueAt), Attempt: need.Entry.Attempt, Untainted: need.Untainted,
		Interruptions: interruptionsUpTo(last), Setbacks: setbacksUpTo(last, need.PodSpec),
	}
	if last != nil {
		next.Restarts = last.Spec.Test.Restarts + 1
	}
	return next
}
