package task

import (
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
	occupied := p.countPlaces()
	lines := map[CheckID][]turn[*TestNeed]{}
	for _, node := range p.Nodes {
		i := slices.IndexFunc(node.Tests, func(need TestNeed) bool { return need.State == gate.TestQueued })
		if i < 0 || occupied[node.Name] {
			continue
		}
		if next, ready := p.turnOf(node, &node.Tests[i]); ready {
			id := CheckID{next.need.Rule.UID, next.need.Check}
			lines[id] = append(lines[id], next)
		}
	}
	for id, line := range lines {
		queue := p.plan.Queues[id]
		free := min(len(line), max(0, line[0].need.Spec.MaxConcurrentOrDefault()-queue.Taken))
		if free > 0 {
			slices.SortFunc(line, longestFirst)
		}
		for _, next := range line[:free] {
			p.create(p.newTest(next.node, next.need))
		}
		p.plan.Queues[id] = Queue{Taken: queue.Taken + free, Waiting: len(line) - free}
	}
}

// countPlaces returns the nodes on which a test runs, or is still ending.
func (p *planner) countPlaces() map[string]bool {
	occupied, placed := map[string]bool{}, map[types.NamespacedName]bool{}
	take := func(id CheckID) {
		queue := p.plan.Queues[id]
		queue.Taken++
		p.plan.Queues[id] = queue
	}
	for _, t := range p.Active {
		occupied[t.Spec.Node] = occupied[t.Spec.Node] || t.Spec.Test != nil
		if t.Spec.Test != nil {
			placed[PodOf(t)] = true
		}
		if t.Spec.Test != nil && t.Status.Reason != v1alpha1.TaskNodeUnreachable {
			take(CheckID{t.Spec.RuleUID, t.Spec.Check})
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
		occupied[pod.Node] = true
		take(CheckID{pod.Rule, pod.Check})
	}
	return occupied
}

// turnOf is not ready while the gate has yet to see the attempt's last task, which may have a result.
func (p *planner) turnOf(node *Node, need *TestNeed) (next turn[*TestNeed], ready bool) {
	next = turn[*TestNeed]{node, need, need.HeldSince}
	last := p.Ledger.latest(node.Name, node.attempt(need))
	if setbacksUpTo(last, need.PodSpec) > 0 {
		next.since = EndedAt(last) // So that a node whose pod never starts holds up no other.
	}
	return next, slices.Contains(p.MayTest, need.Rule) && (last == nil || last.Name == need.Task)
}

func (p *planner) newTest(node *Node, need *TestNeed) *Task {
	last := p.Ledger.latest(node.Name, node.attempt(need))
	run := &v1alpha1.TestRun{
		Namespace: need.Spec.Namespace, PodTemplate: need.Spec.PodTemplate, PodSpec: need.PodSpec,
		DueAt: metav1.NewMicroTime(need.Entry.DueAt), Attempt: need.Entry.Attempt,
		Interruptions: interruptionsUpTo(last), Setbacks: setbacksUpTo(last, need.PodSpec),
	}
	if last != nil {
		run.Restarts = last.Spec.Test.Restarts + 1
	}
	name := numbered(attemptName(node.UID, need.Rule.UID, need.Check, need.Entry), run.Restarts)
	t := newTask(name, v1alpha1.TaskActionTest, node, need.Rule, need.HeldSince)
	t.Spec.Check = need.Check
	t.Spec.Test = run
	t.Status.Cause = need.Entry.Cause.Words()
	return t
}
