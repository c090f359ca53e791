package task

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Ledger has the cluster's tasks, and what they prove. It is safe for concurrent use.
type Ledger struct {
	mu     sync.RWMutex
	byNode map[string][]*Task
	active map[string]*Task
	// passes has the latest, by pod spec and machine type. It forgets none: a pass has happened, whatever is deleted.
	passes map[string]map[string]Pass
	// measured has the tasks with numbers, by their peer group and name.
	measured map[peerGroup]map[string]*Task
	// advice is the planner's last, for the tests in pairs.
	advice map[CheckID]Advice
}

// Pass is a node's success under a pod spec. One with no time shows only that the pod spec can pass.
type Pass struct {
	Node string
	At   time.Time
}

// NewLedger returns one that is empty.
func NewLedger() *Ledger {
	return &Ledger{
		byNode: map[string][]*Task{}, active: map[string]*Task{}, passes: map[string]map[string]Pass{},
		measured: map[peerGroup]map[string]*Task{},
	}
}

// Replace takes in a change. Before or after is nil if the task did not or does not exist.
func (l *Ledger) Replace(before, after *Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if before != nil {
		l.remove(before)
	}
	if after == nil {
		return
	}
	l.remove(after)
	if !after.Status.Phase.Finished() {
		l.active[after.Name] = after
	}
	for _, side := range Sides(after) {
		node := side.Spec.Node
		l.byNode[node] = append(l.byNode[node], side)
		if side.Spec.Test != nil && side.Status.Phase == v1alpha1.TaskSucceeded {
			l.notePass(side.Spec.Test.PodSpec, side.Spec.MachineType, Pass{node, EndedAt(side)})
		}
	}
	if group := peerGroupOf(after); len(after.Status.Measurements) > 0 && after.Spec.Partner == "" {
		if l.measured[group] == nil {
			l.measured[group] = map[string]*Task{}
		}
		l.measured[group][after.Name] = after
	}
}

// remove leaves readers their slice.
func (l *Ledger) remove(t *Task) {
	delete(l.active, t.Name)
	for _, node := range []string{t.Spec.Node, t.Spec.Partner} {
		l.byNode[node] = slices.DeleteFunc(slices.Clone(l.byNode[node]), func(other *Task) bool { return other.Name == t.Name })
		if len(l.byNode[node]) == 0 {
			delete(l.byNode, node)
		}
	}
	group := peerGroupOf(t)
	if delete(l.measured[group], t.Name); len(l.measured[group]) == 0 {
		delete(l.measured, group)
	}
}

// peerGroup is what the tasks have in common whose numbers are compared.
type peerGroup struct{ check, template, labels string }

func peerGroupOf(t *Task) peerGroup {
	if t.Spec.Test == nil {
		return peerGroup{}
	}
	return peerGroup{t.Spec.Check, t.Spec.Test.TemplateDigest, t.Spec.Test.Group}
}

// Peers returns, by node, the latest task with numbers of each of a task's peers. Those that failed count too, or the
// peers would seem closer together than they are.
func (l *Ledger) Peers(t *Task) map[types.UID]*Task {
	l.mu.RLock()
	defer l.mu.RUnlock()
	group := l.measured[peerGroupOf(t)]
	peers := make(map[types.UID]*Task, len(group))
	for _, other := range group {
		known := peers[other.Spec.NodeUID]
		if other.Spec.NodeUID != t.Spec.NodeUID && (known == nil || Before(known, other)) {
			peers[other.Spec.NodeUID] = other
		}
	}
	return peers
}

// Before orders two tasks of one node. One that has not ended is the later.
func Before(a, b *Task) bool {
	return a.Status.Phase.Finished() && (!b.Status.Phase.Finished() || EndedAt(a).Before(EndedAt(b)))
}

// NotePass takes in a pass from a node's record, which may outlive its task. It says whether that is news.
func (l *Ledger) NotePass(podSpec, machineType string, pass Pass) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.notePass(podSpec, machineType, pass)
}

func (l *Ledger) notePass(podSpec, machineType string, pass Pass) bool {
	if l.passes[podSpec] == nil {
		l.passes[podSpec] = map[string]Pass{}
	}
	latest, known := l.passes[podSpec][machineType]
	if known && !pass.At.After(latest.At) {
		return false
	}
	l.passes[podSpec][machineType] = pass
	return true
}

// HasPassed says that some node has passed a pod spec.
func (l *Ledger) HasPassed(podSpec string) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.passes[podSpec]) > 0
}

// PassedSince names a node of a machine type that has passed a pod spec after some moment, or is empty.
func (l *Ledger) PassedSince(podSpec, machineType string, since time.Time) string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if pass := l.passes[podSpec][machineType]; pass.At.After(since) {
		return pass.Node
	}
	return ""
}

// confirms names a node whose pass makes the failure of an entry that of its own node, or is empty.
func (l *Ledger) confirms(entry *record.TestEntry, machineType string) string {
	switch {
	case entry.Doubtful:
		return ""
	case len(entry.Runs) > 0:
		return l.PassedSince(entry.PodSpec, machineType, entry.Runs[0].EndedAt)
	}
	return l.PassedSince(entry.PodSpec, machineType, entry.EndedAt)
}

// OnNode returns the tasks of all nodes that have had a name, each from that node's side. The slice must not be changed.
func (l *Ledger) OnNode(name string) []*Task {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.byNode[name]
}

// Active returns the tasks that have not ended.
func (l *Ledger) Active() []*Task {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Collect(maps.Values(l.active))
}

// All returns every task, in no order.
func (l *Ledger) All() []*Task {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(l.byNode))...), SeenFromPartner)
}

// attemptID is one attempt of one test on one node.
type attemptID struct {
	node, rule types.UID
	check      string
	// dueAt is in Unix milliseconds.
	dueAt   int64
	attempt int32
}

func attemptOf(node, rule types.UID, check string, entry record.TestEntry) attemptID {
	return attemptID{node, rule, check, entry.DueAt.UnixMilli(), entry.Attempt}
}

func (id attemptID) has(t *Task) bool {
	run := t.Spec.Test
	return run != nil && id == attemptID{t.Spec.NodeUID, t.Spec.RuleUID, t.Spec.Check, run.DueAt.UnixMilli(), run.Attempt}
}

// latest returns an attempt's last task, or nil.
func (l *Ledger) latest(node string, id attemptID) (latest *Task) {
	for _, t := range l.OnNode(node) {
		if id.has(t) && (latest == nil || t.Spec.Test.Restarts > latest.Spec.Test.Restarts) {
			latest = t
		}
	}
	return latest
}
