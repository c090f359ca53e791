package tally

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// RunGap is the pause that ends a run of changes.
const RunGap = time.Second

// sheet is one rule's part of the tally.
type sheet struct {
	rule *gate.Rule
	// The sheet is settled once every node has been decided in this epoch or a later one.
	epoch   Epoch
	settled bool
	// whole says that it has been settled once.
	whole bool

	cells    map[string]cell
	recent   [4]*Row
	counts   Counts
	activity Activity

	// places has the nodes that count against maxHeld, writes in flight included.
	// A waiting node is called when there is room, and stays so until it is decided.
	places, waiting, called sets.Set[string]
}

type cell struct {
	row       *Row
	changedAt int64
}

// Activity says how a rule's rows have been changing.
type Activity struct {
	// First is the first change since the last report, or zero. Last is the latest.
	First, Last time.Time
	// Run counts the changes since the last pause of RunGap.
	Run int
}

func newSheet() *sheet {
	return &sheet{
		cells:  map[string]cell{},
		counts: Counts{Blocked: map[Requirement]int{}, Shared: map[string]int{}},
		places: sets.New[string](), waiting: sets.New[string](), called: sets.New[string](),
	}
}

// set stores a node's row, and says whether that is the first change since the last report.
func (s *sheet) set(node string, row *Row, now time.Time) (first bool) {
	old := s.cells[node].row
	if row.equal(old) {
		return false
	}
	s.counts.add(old, -1)
	s.counts.add(row, 1)
	if row == nil {
		delete(s.cells, node)
	} else {
		s.cells[node] = cell{s.share(row), now.Unix()}
	}
	if now.Sub(s.activity.Last) >= RunGap {
		s.activity.Run = 0
	}
	s.activity.Run, s.activity.Last = s.activity.Run+1, now
	if first = s.activity.First.IsZero(); first {
		s.activity.First = now
	}
	return first
}

// share returns an equal row that is in use already, if one is at hand. Nearly all
// nodes stand in one of a few ways.
func (s *sheet) share(row *Row) *Row {
	for _, known := range s.recent {
		if row.equal(known) {
			return known
		}
	}
	copy(s.recent[1:], s.recent[:])
	s.recent[0] = row
	return row
}

// seat notes whether a node takes a place under maxHeld, or waits for one.
func (s *sheet) seat(node string, row *Row, keepPlace bool) {
	s.waiting.Delete(node)
	s.called.Delete(node)
	if !keepPlace {
		s.places.Delete(node)
	}
	switch {
	case row == nil || s.rule.Spec.MaxHeld == nil:
	case row.Selected && row.Held && !row.Joining:
		s.places.Insert(node)
	case row.State == gate.StateWaiting:
		s.waiting.Insert(node)
	}
}

func (s *sheet) room() int {
	if !s.settled {
		return 0
	}
	return s.rule.HeldLimit(s.counts.Matched) - len(s.places)
}

// call has as many waiting nodes decided again as there are free places.
func (s *sheet) call(decide func(node string)) {
	for node := range s.waiting {
		if len(s.called) >= s.room() {
			return
		}
		s.waiting.Delete(node)
		s.called.Insert(node)
		decide(node)
	}
}
