package node

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// turnObserver runs no expression of a costly rule out of turn. A rule proves costly in the middle of a decision,
// and by then every worker may be in one. They must not all finish its other expressions.
type turnObserver struct {
	sample
	hasTurn bool
	// skipped says that the decision is incomplete, and must be made again.
	skipped bool
}

func (o *turnObserver) Observe(rule *gate.Rule, spec v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if !o.hasTurn && isExpression(spec) && o.Costly(rule) {
		o.skipped = true
		return gate.NotObserved
	}
	return o.sample.Observe(rule, spec, subject)
}

// costlyTurns lets one node at a time be decided for the rules whose expressions are costly. The other nodes are
// decided without those rules meanwhile, and again when their turn comes. So such a rule takes up one worker,
// however often nodes change, and delays only its like.
type costlyTurns struct {
	// wake runs under the lock, and must only enqueue.
	wake func(node string)

	mu      sync.Mutex
	current string
	line    []string
	waiting sets.Set[string]
}

// take says whether it is the node's turn. If it is not, the node is woken when it is.
func (t *costlyTurns) take(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == "" {
		t.current, t.waiting = node, sets.New[string]()
	}
	if t.current != node && !t.waiting.Has(node) {
		t.line = append(t.line, node)
		t.waiting.Insert(node)
	}
	return t.current == node
}

// end passes the turn on, if it is the node's.
func (t *costlyTurns) end(node string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.current != node:
	case len(t.line) == 0:
		t.current, t.line, t.waiting = "", nil, nil
	default:
		t.current, t.line = t.line[0], t.line[1:]
		t.waiting.Delete(t.current)
		t.wake(t.current)
	}
}

// has says whether it is the node's turn.
func (t *costlyTurns) has(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current == node
}
