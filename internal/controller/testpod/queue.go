package testpod

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// longestPause lies between the tries of a check whose pods keep being refused.
const longestPause = 2 * time.Second

type checkID struct {
	rule  types.UID
	check string
}

// queue has the places of one check under maxConcurrent, and the nodes that wait for one.
type queue struct {
	// taken has the pods that are active, and those that are reserved and may exist.
	taken   map[types.NamespacedName]struct{}
	waiting map[string]*nodeState
	// problems are by node, and reported is the one that the rule shows.
	problems map[string]*gate.Problem
	reported gate.Problem
	// setbacks counts the tries in a row that gave no pod. From the second, nodes are tried one at a time.
	setbacks    int
	pausedUntil time.Time
}

// queueOf returns a check's queue for a change, and has it dispatched afterwards.
func (r *Runner) queueOf(id checkID) *queue {
	if r.queues[id] == nil {
		r.queues[id] = &queue{
			taken:   map[types.NamespacedName]struct{}{},
			waiting: map[string]*nodeState{}, problems: map[string]*gate.Problem{},
		}
	}
	r.work.Add(task{check: id})
	return r.queues[id]
}

func (r *Runner) reviewQueues() {
	for id := range r.queues {
		r.work.Add(task{check: id})
	}
}

// dispatch gives out a check's free places, and publishes how its queue stands.
func (r *Runner) dispatch(id checkID) {
	rule, limit := r.current(id)
	// Until every node has been decided, the one that has been held longest is not known.
	swept := rule != nil && r.Sweeps.Done(rule)

	r.mu.Lock()
	q := r.queues[id]
	if q == nil {
		r.mu.Unlock()
		return
	}
	if swept && r.health == nil {
		r.grant(id, rule, limit)
	}
	queued, taken, before := len(q.waiting), len(q.taken), q.reported
	q.reported = q.firstProblem()
	problemChanged := q.reported != before
	if queued+taken+len(q.problems) == 0 {
		delete(r.queues, id)
	}
	r.mu.Unlock()

	r.Metrics.SetTestQueue(id.rule, id.check, queued, taken)
	if problemChanged {
		r.OnProblems()
	}
}

// current returns a check's rule and its maxConcurrent as they are now, or nil if it may start no pod.
func (r *Runner) current(id checkID) (*gate.Rule, int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, rule := range r.rules {
		for _, check := range rule.Spec.Checks {
			if rule.UID == id.rule && rule.Enforcing() && check.Name == id.check && check.Test != nil {
				return rule, check.Test.MaxConcurrentOrDefault()
			}
		}
	}
	return nil, 0
}

func (r *Runner) grant(id checkID, rule *gate.Rule, limit int) {
	q, now := r.queues[id], time.Now()
	for len(q.taken) < limit {
		if now.Before(q.pausedUntil) {
			r.work.AddAfter(task{check: id}, q.pausedUntil.Sub(now))
			return
		}
		next := q.first(rule)
		if next == nil {
			return
		}
		r.update(next.name, func(n *nodeState) { n.reservation = &reservation{check: id, pod: podOf(n.toStart())} })
		r.work.Add(task{node: next.name})
		if q.setbacks > 1 {
			q.pausedUntil = now.Add(min(firstRetry<<min(q.setbacks-2, 10), longestPause))
		}
	}
}

// first returns the node that has been held longest. Nodes that have lost a turn come last, so that one whose
// pod is always refused blocks no other. A plan that was made for an older form of the rule has no say.
func (q *queue) first(rule *gate.Rule) *nodeState {
	var first *nodeState
	for _, n := range q.waiting {
		planned := n.toStart().Rule
		upToDate := planned.Generation == rule.Generation && planned.Bypass == rule.Bypass
		if upToDate && (first == nil || compareTurns(n, first) < 0) {
			first = n
		}
	}
	return first
}

func compareTurns(a, b *nodeState) int {
	return cmp.Or(
		a.setBackAt.Compare(b.setBackAt), a.toStart().QueuedAt.Compare(b.toStart().QueuedAt), cmp.Compare(a.name, b.name))
}

// firstProblem goes by the node's name, so that the rule's status does not change with the order of events.
func (q *queue) firstProblem() gate.Problem {
	if len(q.problems) == 0 {
		return gate.Problem{}
	}
	return *q.problems[slices.Min(slices.Collect(maps.Keys(q.problems)))]
}
