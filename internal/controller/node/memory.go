package node

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// memory is what is remembered about a node between decisions. Losing it is safe:
// timers start again, and a warning may be repeated.
type memory struct {
	// mu makes reading the facts and storing the streaks one step.
	mu      sync.Mutex
	uid     types.UID
	streaks gate.Memory
	// changedAt is when the oldest change that has not been dealt with was seen.
	changedAt time.Time

	// worker belongs to whichever worker has the node.
	worker struct {
		uid types.UID
		// unsure is a decision whose write failed, and may have been stored all the same.
		unsure *decision
		// undone is the failure of the last write that admission undid.
		undone   error
		undoneAt time.Time
		// conflicts counts the passes in a row that ended in one.
		conflicts int
		// These have been reported.
		failure     string
		bypass      gate.Bypass
		recordFault bool
	}
}

func (m *memory) noteChange(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.changedAt.IsZero() || now.Before(m.changedAt) {
		m.changedAt = now
	}
}

func (m *memory) breakStreaks() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.streaks = m.streaks.RestartTimers(func(types.UID) bool { return true })
}

// takeChange returns when the change in hand was seen, which is now if a timer caused it.
func (m *memory) takeChange(now time.Time) time.Time {
	m.noteChange(now)
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := m.changedAt
	m.changedAt = time.Time{}
	return seen
}

// memories are by name. Whoever calls of must enqueue the node afterwards, or be its
// worker, so that the memory of a deleted node is always dropped.
type memories struct {
	mu     sync.Mutex
	byName map[string]*memory
}

func (ms *memories) of(name string) *memory {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if ms.byName == nil {
		ms.byName = map[string]*memory{}
	}
	if ms.byName[name] == nil {
		ms.byName[name] = &memory{}
	}
	return ms.byName[name]
}

func (ms *memories) drop(name string) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	delete(ms.byName, name)
}
