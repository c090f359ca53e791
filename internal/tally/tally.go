// Package tally keeps the latest verdict of each rule about each node. The node
// controller writes it; status, metrics and maxHeld read it, so that none of them
// has to look at all nodes when one changes.
package tally

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Epoch counts sweeps over all nodes.
type Epoch uint64

// Tally is safe for concurrent use. Its listeners run under its lock, and must only enqueue.
type Tally struct {
	mu     sync.Mutex
	sheets map[types.UID]*sheet
	epoch  Epoch
	// pending has, for each node, the first epoch in which it has not been decided.
	pending   map[string]Epoch
	pendingIn map[Epoch]int
	// doubted keeps every sheet from settling.
	doubted bool

	onRule, onNode func(name string)
}

// New returns an empty tally.
func New() *Tally {
	return &Tally{
		sheets: map[types.UID]*sheet{}, pending: map[string]Epoch{}, pendingIn: map[Epoch]int{},
		onRule: func(string) {}, onNode: func(string) {},
	}
}

// OnRule has f called when a rule settles, and on its first change after each report.
func (t *Tally) OnRule(f func(name string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onRule = f
}

// OnNode has f called for a waiting node when maxHeld has room for it.
func (t *Tally) OnNode(f func(name string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onNode = f
}

// Epoch returns the current one. A decision reads it before the rules and the facts.
func (t *Tally) Epoch() Epoch {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.epoch
}

// Doubt keeps all rules from settling while the nodes may be out of date.
func (t *Tally) Doubt(doubted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.doubted = doubted
	t.settle()
}

// Sweep begins an epoch, in which the caller has every node decided. Rules that have
// changed, or that stale names, are unsettled until then.
func (t *Tally) Sweep(rules []*gate.Rule, stale func(types.UID) bool, nodes []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.epoch++
	sheets := make(map[types.UID]*sheet, len(rules))
	for _, rule := range rules {
		s := t.sheets[rule.UID]
		if s == nil {
			s = newSheet()
		}
		if s.rule != rule || stale(rule.UID) {
			s.rule, s.epoch, s.settled = rule, t.epoch, false
		}
		sheets[rule.UID] = s
	}
	t.sheets = sheets
	for _, node := range nodes {
		if _, pending := t.pending[node]; !pending {
			t.pending[node] = t.epoch
			t.pendingIn[t.epoch]++
		}
	}
	t.settle()
}

// Result is what came of deciding about one node. A deleted node has no verdicts.
type Result struct {
	Node     string
	Epoch    Epoch
	Verdicts []gate.Verdict
	// Failure says why the plan was not written.
	Failure string
	// Unsure says that a failed write may have been stored all the same, so the node keeps its places.
	Unsure bool
}

// Record replaces all that is known about a node.
func (t *Tally) Record(result Result, now time.Time) {
	rows := make(map[types.UID]*Row, len(result.Verdicts))
	for i := range result.Verdicts {
		rows[result.Verdicts[i].Rule.UID] = newRow(&result.Verdicts[i], result.Failure)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for uid, s := range t.sheets {
		if s.set(result.Node, rows[uid], now) && s.settled {
			t.onRule(s.rule.Name)
		}
		s.seat(result.Node, rows[uid], result.Unsure)
		s.call(t.onNode)
	}
	if first, pending := t.pending[result.Node]; pending && first <= result.Epoch {
		addTo(t.pendingIn, first, -1)
		delete(t.pending, result.Node)
		if result.Epoch < t.epoch {
			t.pending[result.Node] = result.Epoch + 1
			t.pendingIn[result.Epoch+1]++
		}
		if t.pendingIn[first] == 0 {
			t.settle()
		}
	}
}

// Reserve takes a place under a rule's maxHeld for a node, until the node's next Record.
// A node that yields gets none while others wait.
func (t *Tally) Reserve(rule *gate.Rule, node string, yield bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.sheets[rule.UID]
	if s == nil || s.rule != rule || !s.settled || !s.places.Has(node) && s.room() <= 0 || yield && len(s.waiting) > 0 && !s.called.Has(node) {
		return false
	}
	s.places.Insert(node)
	s.called.Delete(node)
	return true
}

func (t *Tally) settle() {
	if t.doubted {
		return
	}
	done := t.epoch
	for epoch := range t.pendingIn {
		done = min(done, epoch-1)
	}
	for _, s := range t.sheets {
		if !s.settled && s.epoch <= done {
			s.settled, s.whole = true, true
			t.onRule(s.rule.Name)
			s.call(t.onNode)
		}
	}
}
