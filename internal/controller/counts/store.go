// Package counts keeps the latest verdict of each rule about each node, and their sums. The node controller
// writes them. Status and metrics read them, and so need not look at all nodes when one changes.
package counts

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Store is safe for concurrent use.
type Store struct {
	mu       sync.Mutex
	tables   map[types.UID]*table
	lastID   tableID
	nodes    map[string]cells
	onChange func(*gate.Rule)
}

// table is one rule's sums.
type table struct {
	id     tableID
	rule   *gate.Rule
	counts Counts
	held   heldTime
	delays repairDelays
	// recent has rows to share. Nearly all nodes are in one of a few states.
	recent [12]*Row
}

// NewStore returns a store that knows no rule.
func NewStore() *Store { return &Store{nodes: map[string]cells{}, onChange: func(*gate.Rule) {}} }

// OnChange has f called for each change of a row, but for its Gauges. It runs under the store's lock, and must be quick.
func (s *Store) OnChange(f func(*gate.Rule)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onChange = f
}

// SetRules says which rules exist. An edited rule keeps its rows until they are replaced.
func (s *Store) SetRules(rules []*gate.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables := make(map[types.UID]*table, len(rules))
	for _, rule := range rules {
		t := s.tables[rule.UID]
		if t == nil {
			s.lastID++
			t = &table{id: s.lastID, counts: newCounts(), delays: repairDelays{}}
		}
		t.rule, tables[rule.UID] = rule, t
	}
	for uid, t := range s.tables {
		if tables[uid] == nil {
			for node, known := range s.nodes {
				s.keep(node, known.with(cell{table: t.id}))
			}
		}
	}
	s.tables = tables
}

// Record replaces what is known about a node; a deleted one has no verdicts. A failure says why their plan is
// not stored.
func (s *Store) Record(node string, verdicts []gate.Verdict, failure string, now time.Time) {
	doing := activityOf(verdicts)
	rows := make(map[types.UID]*Row, len(verdicts))
	for i := range verdicts {
		rows[verdicts[i].Rule.UID] = newRow(&verdicts[i], failure, doing)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.nodes[node]
	if known == nil {
		known = make(cells, 0, len(verdicts)) // Growing would leave room to spare.
	}
	for uid, t := range s.tables {
		if t.rule.Spec.Repair != nil || len(t.delays) > 0 {
			t.delays.note(node, gate.VerdictOf(verdicts, uid), now)
		}
		before, after := known.of(t.id), rows[uid]
		if after.equal(before.Row) {
			continue
		}
		t.held.advance(t.counts.HeldFor, now)
		t.counts.add(before.Row, -1)
		t.counts.add(after, 1)
		changedAt := before.changedAt
		if !after.sameStatus(before.Row) {
			changedAt = uint32(now.Unix())
			s.onChange(t.rule)
		}
		known = known.with(cell{t.share(after), t.id, changedAt})
	}
	s.keep(node, known)
}

func (s *Store) keep(node string, known cells) {
	if len(known) == 0 {
		delete(s.nodes, node)
	} else {
		s.nodes[node] = known
	}
}

// share returns an equal row that is in use already, if one is at hand.
func (t *table) share(row *Row) *Row {
	if row == nil {
		return nil
	}
	for _, known := range t.recent {
		if row.equal(known) {
			return known
		}
	}
	copy(t.recent[1:], t.recent[:])
	t.recent[0] = row
	return row
}
