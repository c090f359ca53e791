package check

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

// podIndexer says how pods are kept by node. There may be 150,000, so each has only its name and an F.
// A T is made when it is asked for.
type podIndexer[F, T any] struct {
	// reduce returns nil to keep nothing, and must do so for a pod that has no node.
	reduce func(*corev1.Pod) *F
	// whole gets the pod's name as namespace/name.
	whole func(name, node string, kept *F) *T
	// changed follows every change, also while the watch lists. Before or after is nil if the pod was or is not kept.
	changed func(x *index[T], node string, before, after *T)
}

func newPodIndex[F, T any](s *Store, key queryKey, how podIndexer[F, T]) *index[T] {
	x := &index[T]{request: key.request(s), looking: make(chan struct{}, 1)}
	under := func(key string, kept *F) *T {
		if kept == nil {
			return nil
		}
		node, name := watchcache.SplitKey(key)
		return how.whole(name, node, kept)
	}
	watched := newCache(s, key, watchcache.Config[*corev1.Pod, F]{
		Reduce: how.reduce,
		Group:  func(pod *corev1.Pod) string { return pod.Spec.NodeName },
		OnChange: func(key string, before, after *F) {
			node, _ := watchcache.SplitKey(key)
			how.changed(x, node, under(key, before), under(key, after))
		},
	})
	x.runner = watched
	x.get = func(node string) (pods []*T) {
		watched.InGroup(node, func(name string, kept *F) { pods = append(pods, how.whole(name, node, kept)) })
		return pods
	}
	x.read = func(ctx context.Context, fieldSelector string) (pods []*T, err error) {
		err = watched.Read(ctx, fieldSelector, func(key string, kept *F) { pods = append(pods, under(key, kept)) })
		return pods, err
	}
	return x
}
