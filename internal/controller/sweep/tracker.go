// Package sweep knows whether every node has been decided for a rule as it is now. Until then the rule's counts
// are incomplete, so its status, its places under maxHeld and the removal of its finalizer wait.
package sweep

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Epoch counts the sweeps that have begun.
type Epoch uint64

// Tracker is safe for concurrent use. One map of nodes serves all rules, as one decision does.
type Tracker struct {
	mu    sync.Mutex
	epoch Epoch
	rules map[types.UID]*progress
	// pending has, for each node, the first epoch in which it has not been decided. pendingIn counts those.
	pending   map[string]Epoch
	pendingIn map[Epoch]int
	paused    bool
	listeners []func(*gate.Rule)
}

type progress struct {
	rule *gate.Rule
	// The rule is done once every node has been decided in this epoch or a later one.
	epoch          Epoch
	done, doneOnce bool
}

// NewTracker returns a tracker that knows no rule.
func NewTracker() *Tracker {
	return &Tracker{pending: map[string]Epoch{}, pendingIn: map[Epoch]int{}}
}

// OnDone has f called, with no lock held, each time a rule is done.
func (t *Tracker) OnDone(f func(*gate.Rule)) {
	t.update(func() bool {
		t.listeners = append(t.listeners, f)
		return false
	})
}

// Epoch returns the current one. A decision reads it before the rules and the facts.
func (t *Tracker) Epoch() Epoch {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.epoch
}

// Done says that every node has been decided for this version of a rule.
func (t *Tracker) Done(rule *gate.Rule) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.rules[rule.UID]
	return p != nil && p.rule == rule && p.done
}

// DoneOnce says that every node has been decided for some version of a rule.
func (t *Tracker) DoneOnce(rule *gate.Rule) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.rules[rule.UID]
	return p != nil && p.doneOnce
}

// Pause keeps sweeps from ending, while the cached nodes may be out of date.
func (t *Tracker) Pause(paused bool) {
	t.update(func() bool {
		t.paused = paused
		return true
	})
}

// Begin starts an epoch, in which the caller has every node decided. Rules that have changed, or that stale
// names, are not done until then.
func (t *Tracker) Begin(rules []*gate.Rule, stale func(types.UID) bool, nodes []string) {
	t.update(func() bool {
		t.epoch++
		known := t.rules
		t.rules = make(map[types.UID]*progress, len(rules))
		for _, rule := range rules {
			p := known[rule.UID]
			if p == nil || p.rule != rule || stale(rule.UID) {
				p = &progress{rule: rule, epoch: t.epoch, doneOnce: p != nil && p.doneOnce}
			}
			t.rules[rule.UID] = p
		}
		for _, node := range nodes {
			if _, pending := t.pending[node]; !pending {
				t.await(node, t.epoch)
			}
		}
		return true
	})
}

// Decided notes a decision that began in an epoch.
func (t *Tracker) Decided(node string, epoch Epoch) {
	t.update(func() (mayEnd bool) {
		first, pending := t.pending[node]
		if !pending || epoch < first {
			return false
		}
		delete(t.pending, node)
		if epoch < t.epoch {
			t.await(node, epoch+1)
		}
		t.pendingIn[first]--
		if t.pendingIn[first] > 0 {
			return false
		}
		delete(t.pendingIn, first)
		return true
	})
}

func (t *Tracker) await(node string, epoch Epoch) {
	t.pending[node] = epoch
	t.pendingIn[epoch]++
}

// update runs change under the lock. If that may have ended a sweep, it tells of the rules that are done.
func (t *Tracker) update(change func() (mayEnd bool)) {
	t.mu.Lock()
	var done []*gate.Rule
	if change() && !t.paused {
		done = t.finish()
	}
	listeners := t.listeners
	t.mu.Unlock()
	for _, rule := range done {
		for _, f := range listeners {
			f(rule)
		}
	}
}

func (t *Tracker) finish() (done []*gate.Rule) {
	complete := t.epoch
	for epoch := range t.pendingIn {
		complete = min(complete, epoch-1)
	}
	for _, p := range t.rules {
		if !p.done && p.epoch <= complete {
			p.done, p.doneOnce, done = true, true, append(done, p.rule)
		}
	}
	slices.SortFunc(done, gate.ByName)
	return done
}
