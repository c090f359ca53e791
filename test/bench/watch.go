package main

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// follow calls changed for each object's first value and each new one, until the context ends.
func follow[O metav1.Object, T comparable](
	ctx context.Context, source cache.ListerWatcherWithContext, reduce func(O) T, changed func(before, after *T),
) {
	m := watchcache.New(watchcache.Config[O, T]{
		Source: source, PageSize: 500, Reduce: func(object O) *T { return new(reduce(object)) },
		OnChange: func(_ string, before, after *T) {
			if after != nil && (before == nil || *before != *after) {
				changed(before, after)
			}
		},
	})
	go m.Run(ctx)
	select {
	case <-m.Synced():
	case <-ctx.Done():
	}
}

func source(client kubernetes.Interface, resource, labels string) cache.ListerWatcherWithContext {
	return &watchcache.Source{Client: client.CoreV1().RESTClient(), Resource: resource, Labels: labels}
}

// observer knows how many taints each node has. It is the stopwatch for the manager and the floor alike.
type observer struct {
	ctx     context.Context
	changed *sync.Cond
	byNode  map[string]tainted
	// changedAt has when each node's taints last changed.
	changedAt map[string]time.Time
	// all, none and extra count the nodes with every rule's taint, with none of those, and with one more.
	all, none, extra int
}

type tainted struct {
	node             string
	all, none, extra bool
}

func (r *rig) observe() *observer {
	o := &observer{
		ctx: r.ctx, changed: sync.NewCond(&sync.Mutex{}),
		byNode: map[string]tainted{}, changedAt: map[string]time.Time{},
	}
	context.AfterFunc(r.ctx, func() { o.update(func() {}) })
	extraKey := taintOf(r.rules).Key
	follow(r.ctx, source(r.observerClient, "nodes", ""), func(node *corev1.Node) tainted {
		extra := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == extraKey })
		count := len(node.Spec.Taints) - one(extra)
		return tainted{node.Name, count == r.rules, count == 0, extra}
	}, func(_, after *tainted) {
		o.update(func() {
			before := o.byNode[after.node]
			o.byNode[after.node], o.changedAt[after.node] = *after, time.Now()
			o.all += one(after.all) - one(before.all)
			o.none += one(after.none) - one(before.none)
			o.extra += one(after.extra) - one(before.extra)
		})
	})
	return o
}

func (o *observer) update(change func()) {
	o.changed.L.Lock()
	defer o.changed.L.Unlock()
	change()
	o.changed.Broadcast()
}

func (o *observer) await(done func() bool) {
	o.changed.L.Lock()
	defer o.changed.L.Unlock()
	for !done() && o.ctx.Err() == nil {
		o.changed.Wait()
	}
}

func (o *observer) holds(node string) bool {
	o.changed.L.Lock()
	defer o.changed.L.Unlock()
	return !o.byNode[node].none
}

func one(b bool) int {
	if b {
		return 1
	}
	return 0
}

// readiness is all that the floor reads of an object.
type readiness struct {
	node  string
	ready bool
}

// startFloor sends one patch, with no lock, record, status or event, for each change of a node's
// readiness. A node is ready while the needed number of its objects are.
func startFloor[O metav1.Object](
	r *rig, source cache.ListerWatcherWithContext, needed int, read func(O) readiness,
) (stop func()) {
	ctx, stop := context.WithCancel(r.ctx)
	changes := make(chan readiness, r.nodes)
	for range r.floorWorkers {
		go func() {
			for ctx.Err() == nil {
				select {
				case change := <-changes:
					r.check(r.barePatch(change))
				case <-ctx.Done():
				}
			}
		}()
	}
	ready := map[string]int{}
	follow(ctx, source, read, func(before, after *readiness) {
		was := ready[after.node] == needed
		ready[after.node] += one(after.ready) - one(before != nil && before.ready)
		if is := ready[after.node] == needed; before != nil && is != was {
			changes <- readiness{after.node, is}
		}
	})
	return stop
}

// barePatch has a field manager of its own, as any controller has. The API server converts a node once for each.
func (r *rig) barePatch(change readiness) error {
	var taints []corev1.Taint
	for i := 0; i < r.rules && !change.ready; i++ {
		taints = append(taints, taintOf(i))
	}
	patch := mustJSON(map[string]map[string][]corev1.Taint{"spec": {"taints": taints}})
	_, err := r.floorClient.CoreV1().Nodes().
		Patch(r.ctx, change.node, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "floor"})
	return err
}
