package node

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// turnObserver runs the expressions of a costly rule only in the node's turn. Out of turn it gives their last answers.
type turnObserver struct {
	sample
	pass *pass
	// latest says that the sample is the node as it is now. No turn is spent on an earlier one.
	latest bool
}

func (o turnObserver) Observe(rule *gate.Rule, spec v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if !isExpression(spec) || !o.Costly(rule) {
		return o.sample.Observe(rule, spec, subject)
	}
	work, key := o.pass.work, checkKey{rule, spec.Name}
	if work.costly == nil {
		work.costly = &costlyMemory{answers: map[checkKey]costlyAnswer{}}
	}
	// A rule proves costly in the middle of a decision, and by then every worker may be in one.
	if o.latest && o.pass.takeTurn(subject.Node, []*gate.Rule{rule}) {
		seen := o.sample.Observe(rule, spec, subject)
		work.costly.note(key, seen, o.node)
		return seen
	}
	return work.costly.lastAnswer(key, o.node, subject.Joining)
}

// takeTurn says whether the pass has the node's turn. It asks for one only if a costly rule selects the node.
func (p *pass) takeTurn(node *corev1.Node, rules []*gate.Rule) bool {
	selects := func(rule *gate.Rule) bool { return p.facts.Costly(rule) && rule.Selects(node) }
	if !p.hadTurn && slices.ContainsFunc(rules, selects) {
		p.hadTurn = p.costly.take(p.name)
	}
	return p.hadTurn
}

// costlyMemory is what a node's costly expressions gave in its last turn.
type costlyMemory struct {
	answers map[checkKey]costlyAnswer
	// digests are those of the node in that turn, and of up to two other versions since.
	digests []uint64
}

type costlyAnswer struct {
	outcome       gate.Outcome
	reason, cause string
}

func (m *costlyMemory) note(key checkKey, seen gate.Observation, node *packed) {
	maps.DeleteFunc(m.answers, func(old checkKey, _ costlyAnswer) bool {
		return old.rule != key.rule && old.rule.Name == key.rule.Name
	})
	m.answers[key] = costlyAnswer{seen.Outcome, seen.Reason, seen.Cause}
	m.digests = append(m.digests[:0], node.digest)
}

func (m *costlyMemory) lastAnswer(key checkKey, node *packed, joining bool) gate.Observation {
	if len(m.digests) < 3 && !slices.Contains(m.digests, node.digest) {
		m.digests = append(m.digests, node.digest)
	}
	if last, known := m.answers[key]; known {
		return gate.Observation{Outcome: last.outcome, Reason: last.reason, Cause: last.cause, Stale: true}
	}
	const cause = "its expression is costly, and waits for its turn"
	seen := gate.Observation{Outcome: gate.Unknown, Reason: "unknown, because " + cause}
	if !joining { // So that the rule is not Ready before it has judged the nodes that were there.
		seen.Problem = &gate.Problem{Reason: v1alpha1.ReasonWatchNotSynced, Cause: cause, Fix: "wait a moment"}
	}
	return seen
}

// missedAVersion says that the node has been neither as in its last turn nor as it is now. It may be called on nil.
func (m *costlyMemory) missedAVersion(now *packed) bool {
	return m != nil && len(m.digests) > 1 && (len(m.digests) > 2 || m.digests[1] != now.digest)
}

// costlyTurns lets one node at a time run the expressions of costly rules. So such a rule takes up one worker,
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
