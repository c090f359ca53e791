package node

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// state is what the controller remembers about a node. Losing it is safe: timers start again, and a warning may
// be repeated.
type state struct {
	// mu guards what the watches write.
	mu      sync.Mutex
	history history
	// changedAt is when the oldest change that has not been dealt with was seen.
	changedAt time.Time

	// The rest belongs to whichever worker has the node.
	timer *time.Timer
	work  work
}

// work starts afresh when a node is created again under its name.
type work struct {
	uid      types.UID
	memory   gate.Memory
	costly   *costlyMemory
	overflow overflow
	attempts attempts
	reported reported
}

func (s *state) noteChange(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changedAt.IsZero() || now.Before(s.changedAt) {
		s.changedAt = now
	}
}

// takeChange returns when the change in hand was seen, which is now if a timer caused it.
func (s *state) takeChange(now time.Time) time.Time {
	s.noteChange(now)
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.changedAt
	s.changedAt = time.Time{}
	return seen
}

// wakeAt replaces the node's one timer. A zero time leaves none.
func (s *state) wakeAt(due time.Time, wake func()) {
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = nil
	if !due.IsZero() {
		s.timer = time.AfterFunc(time.Until(due), wake)
	}
}

// states are by name. Whoever calls of must enqueue the node afterwards, or be its worker, so that the state of a
// deleted node is always dropped.
type states struct {
	mu     sync.Mutex
	byName map[string]*state
}

func (ss *states) of(name string) *state {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.byName == nil {
		ss.byName = map[string]*state{}
	}
	if ss.byName[name] == nil {
		ss.byName[name] = &state{}
	}
	return ss.byName[name]
}

func (ss *states) drop(name string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byName, name)
}
