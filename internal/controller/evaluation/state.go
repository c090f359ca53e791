package evaluation

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/events"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// bootIDLimit leaves room for a UUID. The API server does not validate a boot ID.
const bootIDLimit = 64

// state is what is known about one node. Its slices are replaced and never changed, so a copy can be read freely.
type state struct {
	// uid is empty until the node's first decision.
	uid   types.UID
	rules []ruleState
	// firstSeen is when that was, in Unix seconds.
	firstSeen int64
	// bootID is the last that the node has had. sawReboot says that this process saw it change.
	bootID    string
	sawReboot bool
	// ended has the holds whose end is not surely stored.
	ended []*hold
	// events are not stored yet. The first doubtful ones may be, as a write of them has failed.
	events   []event
	doubtful int

	// changes counts the news, and pendingSince is when the oldest came that is not stored. Zero means none.
	changes      int
	pendingSince int64
	// version is the evaluation's when it was last in line. seen is the latest that the watch has brought.
	version, seen version
}

// pending says that the evaluation may need a write.
func (s *state) pending() bool { return s.pendingSince != 0 || s.seen.newerThan(s.version) }

func (s *state) noteChange(now time.Time) {
	s.changes++
	if s.pendingSince == 0 {
		s.pendingSince = now.Unix()
	}
}

// states are by node name.
type states struct {
	mu     sync.Mutex
	byNode map[string]*state
}

func (ss *states) of(name string) *state {
	if ss.byNode[name] == nil {
		ss.byNode[name] = &state{}
	}
	return ss.byNode[name]
}

// observe says whether a decision has news. Only one worker at a time has a node, so its rules cannot change
// while the lock is let go.
func (ss *states) observe(o *observation) bool {
	ss.mu.Lock()
	s := ss.of(o.node.Name)
	before, known := s.rules, s.uid == o.node.UID
	bootID := text.Plain(o.node.Status.NodeInfo.BootID, bootIDLimit)
	newBoot := bootID != "" && bootID != s.bootID
	ss.mu.Unlock()
	if !known {
		before = nil
	}
	rules := o.rules(before)
	if known && !newBoot && slices.Equal(rules, before) {
		return false
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s = ss.of(o.node.Name)
	// An edit of a rule gives it another pointer, and may change nothing else.
	news := !known || newBoot || !slices.EqualFunc(rules, before, ruleState.sameNews)
	if !known {
		s.meet(o)
	}
	s.sawReboot = s.sawReboot || newBoot && s.bootID != ""
	s.bootID = cmp.Or(bootID, s.bootID)
	s.rules = rules
	s.endHolds(before, o.now)
	if news {
		s.noteChange(o.now)
	}
	return news
}

// meet forgets an earlier node of the same name.
func (s *state) meet(o *observation) {
	s.uid = o.node.UID
	s.firstSeen = o.now.Unix()
	s.bootID = ""
	s.sawReboot = false
	s.ended = nil
}

// record says whether the node has been decided.
func (ss *states) record(e events.Event) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.of(e.About.Name)
	drop := max(0, len(s.events)+1-v1alpha1.MaxHistoryEntries)
	s.events, s.doubtful = append(slices.Clip(s.events[drop:]), newEvent(e, s.changes)), max(0, s.doubtful-drop)
	s.noteChange(e.Time)
	return s.uid != ""
}

func (ss *states) drop(name string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byNode, name)
}

// suspect notes a version from the watch, or with nil a deletion, and says whether a worker should look.
func (ss *states) suspect(name string, seen *version) bool {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byNode[name]
	switch {
	case s == nil:
		return false
	case seen == nil || s.seen.newerThan(*seen): // Versions go back when etcd is restored.
		s.version, s.seen = "", ""
		s.noteChange(time.Now())
	default:
		s.seen = *seen
	}
	return s.pending()
}

func (ss *states) pendingSince(name string) (time.Time, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byNode[name]
	if s == nil || s.pendingSince == 0 {
		return time.Time{}, false
	}
	return time.Unix(s.pendingSince, 0), true
}

// take returns a copy of a node's state, if it is complete and may need a write.
func (ss *states) take(name string, now time.Time) (state, bool) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byNode[name]
	if s == nil {
		return state{}, false
	}
	if s.uid == "" && now.Sub(time.Unix(s.pendingSince, 0)) >= patience {
		delete(ss.byNode, name)
	}
	return *s, s.uid != "" && s.pending()
}

// settle notes what became of a copy. More news may have come meanwhile.
func (ss *states) settle(name string, taken *state, stored version, err error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byNode[name]
	if s == nil {
		return
	}
	sent := 0
	for sent < len(s.events) && s.events[sent].sequence < taken.changes {
		sent++
	}
	if err != nil {
		// Forgetting the version makes the next attempt read past the API server's cache.
		s.version, s.doubtful = "", sent
		return
	}
	s.version, s.doubtful, s.events = stored, 0, s.events[sent:]
	s.ended = slices.DeleteFunc(slices.Clone(s.ended), func(h *hold) bool { return slices.Contains(taken.ended, h) })
	if s.changes == taken.changes {
		s.ended = nil
		s.pendingSince, s.events = 0, nil
	}
}
