package node

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// lane is a class of work. The lower one is the more urgent.
type lane int

const (
	// laneLive has nodes that have changed, or whose timer has run out.
	laneLive lane = iota
	// laneSweep has the nodes of a sweep, and those whose turn has come for costly rules.
	laneSweep
	// laneRetry has nodes whose write has failed.
	laneRetry
	laneCount
)

// shares is how many nodes each lane gets through in one round. With strict priorities, nodes that flap would
// keep a new rule from ever reaching the calm ones.
var shares = [laneCount]int{laneLive: 8, laneSweep: 3, laneRetry: 1}

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// queue is client-go's work queue, with lanes in place of its one line.
type queue struct {
	*workqueue.Typed[reconcile.Request]
	lanes *lanes
}

func newQueue(name string) *queue {
	lanes := &lanes{asked: map[string]lane{}, queued: map[string]lane{}}
	config := workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: lanes}
	return &queue{workqueue.NewTypedWithConfig(config), lanes}
}

// add queues a node, or moves it to a more urgent lane.
func (q *queue) add(in lane, name string) {
	q.lanes.ask(in, name)
	q.Add(request(name))
}

func request(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}
}

// These complete the interface that controller-runtime wants. They do nothing, because Reconcile sets the time
// of a node's next pass itself, after an error too.

func (*queue) AddRateLimited(reconcile.Request)          {}
func (*queue) AddAfter(reconcile.Request, time.Duration) {}
func (*queue) Forget(reconcile.Request)                  {}
func (*queue) NumRequeues(reconcile.Request) int         { return 0 }

// lanes implements workqueue.Queue.
type lanes struct {
	mu sync.Mutex
	// asked has the lane for the next Push or Touch of a node. That may be much later, if a worker has the node.
	asked map[string]lane
	// queued has the lane that each node is in. A node that has moved leaves its name behind in the old line.
	queued map[string]lane
	lines  [laneCount][]string
	// credit is what is left of each lane's share in this round.
	credit [laneCount]int
}

func (l *lanes) ask(in lane, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if before, asked := l.asked[name]; !asked || in < before {
		l.asked[name] = in
	}
}

func (l *lanes) Push(item reconcile.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	in := l.asked[item.Name]
	delete(l.asked, item.Name)
	if before, queued := l.queued[item.Name]; !queued || in < before {
		l.queued[item.Name], l.lines[in] = in, append(l.lines[in], item.Name)
	}
}

func (l *lanes) Touch(item reconcile.Request) { l.Push(item) }

func (l *lanes) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queued)
}

// Pop takes from the most urgent lane that has a node and credit. The work queue calls it only if there is a node.
func (l *lanes) Pop() reconcile.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; ; l.credit = shares {
		for in := range laneCount {
			if l.credit[in] == 0 {
				continue
			}
			if name, found := l.take(in); found {
				l.credit[in]--
				return request(name)
			}
		}
	}
}

func (l *lanes) take(from lane) (name string, found bool) {
	for !found && len(l.lines[from]) > 0 {
		name, l.lines[from] = l.lines[from][0], l.lines[from][1:]
		in, queued := l.queued[name]
		found = queued && in == from
	}
	if found {
		delete(l.queued, name)
	}
	if len(l.queued) == 0 {
		l.lines = [laneCount][]string{}
	}
	return name, found
}
