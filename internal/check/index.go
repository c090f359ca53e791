package check

import (
	"context"
	"reflect"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/memory"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pageSize = 250

// queryKey is a comparable value that says which objects a check needs.
type queryKey interface {
	request(*Store) request
}

// query also says what is kept of the objects.
type query[T any] interface {
	queryKey
	open(*Store) *index[T]
}

// request is a list and watch of one resource.
type request struct {
	client    cache.Getter
	resource  schema.GroupVersionResource
	namespace string
	labels    string
	fields    fields.Set
	// source, if set, stands in for the client and the selectors.
	source cache.ListerWatcherWithContext
	// optional is for a resource that many clusters do not serve.
	optional bool
}

func (r request) listWatch() cache.ListerWatcherWithContext {
	if r.source != nil {
		return r.source
	}
	return &watchcache.Source{
		Client: r.client, Resource: r.resource.Resource, Namespace: r.namespace, Labels: r.labels, Fields: r.fields.String(),
	}
}

// onNode narrows a request to the store's node, if it has one.
func (s *Store) onNode(field string) fields.Set {
	if s.node == "" {
		return nil
	}
	return fields.Set{field: s.node}
}

// runner is the part of a watch cache that does not depend on what it holds.
type runner interface {
	Run(context.Context)
	Fill(context.Context)
	Health() error
	Progress() watchcache.Progress
}

// index holds the reduced results of one query, by keys such as the node's name.
type index[T any] struct {
	runner
	request request
	// get returns a slice that must not be changed.
	get  func(key string) []*T
	read func(ctx context.Context, fieldSelector string) ([]*T, error)

	// looking is a lock that a context can end the wait for. It guards lastLook.
	looking  chan struct{}
	lastLook look[T]
}

// indexer says how objects of type O are kept as a T.
type indexer[O metav1.Object, T any] struct {
	// reduce returns nil to keep nothing.
	reduce func(O) *T
	keys   func(*T) []string
	// replaced, if set, follows every change, also while the watch lists.
	replaced func(before, after *T)
	// changed is called, while the watch is healthy, with the old and the new form of
	// each object whose reduced form changes.
	changed func(*index[T], *T)
}

func newIndex[O metav1.Object, T any](s *Store, key queryKey, how indexer[O, T]) *index[T] {
	x := &index[T]{request: key.request(s), looking: make(chan struct{}, 1)}
	kept := &keyed[T]{byKey: map[string][]*T{}}
	watched := newCache(s, key, watchcache.Config[O, T]{
		Reduce: how.reduce,
		OnChange: func(_ string, before, after *T) {
			kept.replace(before, after, how.keys)
			if how.replaced != nil {
				how.replaced(before, after)
			}
			if x.Health() != nil || reflect.DeepEqual(before, after) {
				return
			}
			for _, object := range []*T{before, after} {
				if object != nil {
					how.changed(x, object)
				}
			}
		},
	})
	x.runner = watched
	x.get = kept.get
	x.read = func(ctx context.Context, fieldSelector string) (objects []*T, err error) {
		err = watched.Read(ctx, fieldSelector, func(_ string, object *T) { objects = append(objects, object) })
		return objects, err
	}
	return x
}

// newCache adds to a configuration what all queries have in common.
func newCache[O metav1.Object, T any](s *Store, key queryKey, config watchcache.Config[O, T]) *watchcache.Cache[O, T] {
	r := key.request(s)
	config.Source = r.listWatch()
	config.PageSize = pageSize
	config.Optional = r.optional
	config.HasRoom = memory.Checks.HasRoom
	config.OnHealth = func(error) { s.rulesChanged(key) }
	return watchcache.New(config)
}

// keyed finds objects by keys other than their names.
type keyed[T any] struct {
	mu    sync.RWMutex
	byKey map[string][]*T
}

func (x *keyed[T]) replace(before, after *T, keys func(*T) []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if before != nil {
		for _, key := range keys(before) {
			// Readers keep the old slice.
			x.byKey[key] = slices.DeleteFunc(slices.Clone(x.byKey[key]), func(other *T) bool { return other == before })
			if len(x.byKey[key]) == 0 {
				delete(x.byKey, key)
			}
		}
	}
	if after != nil {
		for _, key := range keys(after) {
			x.byKey[key] = append(x.byKey[key], after)
		}
	}
}

func (x *keyed[T]) get(key string) []*T {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byKey[key]
}

// everything is the one key of an index that is only read whole.
const everything = ""

func underOneKey[T any](*T) []string { return []string{everything} }

// problem says why the index cannot be trusted. It may be called on nil.
func (x *index[T]) problem() *gate.Problem {
	if x == nil {
		return notSynced("the watch has not started yet")
	}
	return watchProblem(x.request.resource, x.request.namespace, x.Health())
}

// nodeOwner is the UID of the Node that owns an object, or empty.
type nodeOwner types.UID

func nodeOwnerOf(object metav1.Object) nodeOwner {
	for _, owner := range object.GetOwnerReferences() {
		if owner.APIVersion == "v1" && owner.Kind == "Node" {
			return nodeOwner(owner.UID)
		}
	}
	return ""
}

// former says that the owner is an earlier node of the same name.
func (o nodeOwner) former(node *corev1.Node) bool { return o != "" && types.UID(o) != node.UID }
