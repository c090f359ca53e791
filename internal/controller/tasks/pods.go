package tasks

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pageSize = 250

// pods is the one watch of test pods. It covers all namespaces, as a rule that is gone no longer says where its
// pods are. It runs while a rule has a test, and after any news of a test's task until the last pod is gone.
type pods struct {
	wanted atomic.Bool
	watch  atomic.Pointer[watchcache.Cache[*corev1.Pod, task.Pod]]

	// stop belongs to the planner, and returns once the watch has ended.
	stop func()
	// lastLook, also the planner's, says that the watch began after its need had ended.
	lastLook bool

	mu     sync.Mutex
	byNode map[string][]pod
}

// pod is a watched pod, with what the runner knows about it.
type pod struct {
	*task.Pod
	// since is when it was first seen at its present step.
	since time.Time
	// deletedAt is when it was last deleted. undeletable says that we may not: anyone can label a pod like ours.
	deletedAt   time.Time
	undeletable bool
}

func (ps *pods) init() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.byNode = map[string][]pod{}
	ps.stop = func() {}
}

// reviewWatch starts or stops the watch of test pods.
func (c *Controller) reviewWatch(ctx context.Context) {
	isTest := func(t *task.Task) bool { return t.Spec.Test != nil }
	needed := c.pods.wanted.Swap(false) || slices.ContainsFunc(c.Rules.Snapshot().Rules, (*gate.Rule).HasTests) ||
		slices.ContainsFunc(c.ledger().Active(), isTest)
	c.pods.lastLook = c.pods.lastLook && !needed
	switch running := c.pods.watch.Load() != nil; {
	case needed && !running:
		c.watchPods(ctx)
	case !needed && running && c.pods.health() == nil && len(c.pods.all()) == 0:
		c.pods.stop()
		// It may have gone silent, and missed a pod. A new one begins with a list.
		if c.pods.lastLook = !c.pods.lastLook; c.pods.lastLook {
			c.watchPods(ctx)
		}
	}
}

func (c *Controller) watchPods(ctx context.Context) {
	watch := watchcache.New(watchcache.Config[*corev1.Pod, task.Pod]{
		Source: &watchcache.Source{
			Client: c.Client.CoreV1().RESTClient(), Resource: "pods", Labels: v1alpha1.TestRuleLabel,
		},
		PageSize: pageSize, Reduce: task.ReadPod,
		OnChange: func(_ string, before, after *task.Pod) {
			c.pods.replace(before, after)
			for _, changed := range []*task.Pod{before, after} {
				if changed != nil {
					c.enqueue(changed.Node)
				}
			}
			c.askPlanner()
		},
		OnHealth: func(error) {
			c.Review()
			c.Rules.Announce()
		},
	})
	c.pods.watch.Store(watch)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { watch.Run(ctx) })
	c.pods.stop = func() {
		cancel()
		running.Wait()
		c.pods.watch.Store(nil)
		c.pods.init()
	}
}

func (ps *pods) health() error {
	if watch := ps.watch.Load(); watch != nil {
		return watch.Health()
	}
	return watchcache.ErrNotSynced
}

func (ps *pods) replace(before, after *task.Pod) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	var known pod
	if before != nil {
		others := slices.Clone(ps.byNode[before.Node])
		i := slices.IndexFunc(others, func(p pod) bool { return p.NamespacedName == before.NamespacedName })
		known = others[i]
		ps.byNode[before.Node] = slices.Delete(others, i, i+1)
		if len(others) == 1 {
			delete(ps.byNode, before.Node)
		}
	}
	if after != nil {
		ps.byNode[after.Node] = append(slices.Clip(ps.byNode[after.Node]), known.advance(after))
	}
}

// advance returns what is known of a later version of the pod, or of another pod.
func (p pod) advance(next *task.Pod) pod {
	if p.Pod == nil || p.UID != next.UID {
		return pod{Pod: next, since: time.Now()}
	}
	if p.State != next.State || p.Step != next.Step || p.Halted() != next.Halted() {
		p.since = time.Now()
	}
	p.Pod = next
	return p
}

func (ps *pods) on(node string) []pod {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byNode[node]
}

func (ps *pods) all() (all []pod) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, onNode := range ps.byNode {
		all = append(all, onNode...)
	}
	return all
}

func (ps *pods) noteDelete(node string, uid types.UID, forbidden bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if i := slices.IndexFunc(ps.byNode[node], func(p pod) bool { return p.UID == uid }); i >= 0 {
		ps.byNode[node] = slices.Clone(ps.byNode[node])
		ps.byNode[node][i].deletedAt = time.Now()
		ps.byNode[node][i].undeletable = forbidden
	}
}
