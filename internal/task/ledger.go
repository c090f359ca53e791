package task

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Ledger has the cluster's tasks, and what they prove. It is safe for concurrent use.
type Ledger struct {
	mu     sync.RWMutex
	byNode map[string][]*Packed
	active map[string]*Task
	// passes has the latest, by pod spec and machine type. It forgets none: a pass has happened, whatever is deleted.
	passes map[string]map[string]Pass
	// measured has the tasks with numbers, by their peer group.
	measured map[peerGroup]sets.Set[*Packed]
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
		byNode: map[string][]*Packed{}, active: map[string]*Task{}, passes: map[string]map[string]Pass{},
		measured: map[peerGroup]sets.Set[*Packed]{},
	}
}

// Replace takes in a change. Before or after is nil if the task did not or does not exist.
func (l *Ledger) Replace(before, after *Packed) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if before != nil {
		l.remove(before)
	}
	if after == nil {
		return
	}
	l.remove(after)
	t := after.Unpack()
	if !t.Status.Phase.Finished() {
		l.active[t.Name] = t
	}
	for _, side := range Sides(t) {
		node := side.Spec.Node
		l.byNode[node] = append(l.byNode[node], after)
		if side.Spec.Test != nil && side.Status.Phase == v1alpha1.TaskSucceeded {
			l.notePass(side.Spec.Test.PodSpec, side.Spec.MachineType, Pass{node, EndedAt(side)})
		}
	}
	if group := peerGroupOf(t); len(t.Status.Measurements) > 0 && t.Spec.Partner == "" {
		if l.measured[group] == nil {
			l.measured[group] = sets.New[*Packed]()
		}
		l.measured[group].Insert(after)
	}
}

// remove takes out the task of this name, in whichever version.
func (l *Ledger) remove(p *Packed) {
	delete(l.active, p.name())
	for _, node := range p.Nodes() {
		i := slices.IndexFunc(l.byNode[node], func(other *Packed) bool { return other.name() == p.name() })
		if i < 0 {
			continue
		}
		known := l.byNode[node][i]
		if l.byNode[node] = slices.Delete(l.byNode[node], i, i+1); len(l.byNode[node]) == 0 {
			delete(l.byNode, node)
		}
		if group := peerGroupOf(known.like); l.measured[group].Delete(known).Len() == 0 {
			delete(l.measured, group)
		}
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

// Peers has, by node, its latest task with numbers.
type Peers map[types.UID]*Packed

// Peers returns those of a task. Those that failed count too, or the peers would seem closer together than they are.
func (l *Ledger) Peers(t *Task) Peers {
	l.mu.RLock()
	defer l.mu.RUnlock()
	group := l.measured[peerGroupOf(t)]
	peers := make(Peers, len(group))
	for other := range group {
		if node := other.nodeUID(0); node != t.Spec.NodeUID && (peers[node] == nil || peers[node].before(other)) {
			peers[node] = other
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

// OnNode returns the tasks of all nodes that have had a name, each from that node's side.
func (l *Ledger) OnNode(name string) []*Task {
	return l.onNode(name, func(*Packed) bool { return true })
}

// inPhase is OnNode for a caller that asks about every node, and so must not unpack their tasks for nothing.
func (l *Ledger) inPhase(node string, phase v1alpha1.TaskPhase) []*Task {
	return l.onNode(node, func(p *Packed) bool { return p.phase() == phase })
}

func (l *Ledger) onNode(name string, wanted func(*Packed) bool) (tasks []*Task) {
	l.eachOn(name, func(p *Packed, rank int) {
		if wanted(p) {
			tasks = append(tasks, Sides(p.Unpack())[rank])
		}
	})
	return tasks
}

// eachOn visits a node's tasks with its rank in each. Visit must not use the ledger.
func (l *Ledger) eachOn(node string, visit func(p *Packed, rank int)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, p := range l.byNode[node] {
		if p.text(textNode) == node {
			visit(p, 0)
		} else {
			visit(p, 1)
		}
	}
}

// Active returns the tasks that have not ended.
func (l *Ledger) Active() []*Task {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Collect(maps.Values(l.active))
}

// All returns every task, in no order.
func (l *Ledger) All() (all []*Packed) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for node, tasks := range l.byNode {
		for _, p := range tasks {
			if p.text(textNode) == node {
				all = append(all, p)
			}
		}
	}
	return all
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
	mayHave := func(p *Packed) bool {
		if p.text(textNode) != node {
			return p.partner.Attempt == id.attempt && p.partner.DueAt.UnixMilli() == id.dueAt
		}
		return p.like.Spec.Test != nil && p.like.Spec.Test.Attempt == id.attempt && p.dueAt.time().UnixMilli() == id.dueAt
	}
	for _, t := range l.onNode(node, mayHave) {
		if id.has(t) && (latest == nil || t.Spec.Test.Restarts > latest.Spec.Test.Restarts) {
			latest = t
		}
	}
	return latest
}
