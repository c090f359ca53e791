package facts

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

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/watchcache"
)

const pageSize = 250

// source is a feed of any kind.
type source interface {
	watch(context.Context)
	fill(context.Context)
}

// query is one list or watch.
type query struct {
	client    cache.Getter
	resource  schema.GroupVersionResource
	namespace string
	labels    string
	fields    fields.Set
}

// feed holds the results of one query, indexed.
type feed[T any] struct {
	query  query
	mirror interface {
		Run(context.Context)
		Fill(context.Context)
		Health() error
	}
	stop context.CancelFunc
	// users are the rules that need the feed. The store's lock guards them.
	users []types.UID

	mu    sync.RWMutex
	index map[string][]*T
}

// newFeed indexes each reduced object under its keys. While the feed is healthy, it
// calls changed with the old and the new form of each object whose reduced form changes.
func newFeed[O metav1.Object, T any](s *Store, q query, reduce func(O) *T, keys func(*T) []string, changed func(*feed[T], *T)) *feed[T] {
	f := &feed[T]{query: q, index: map[string][]*T{}, stop: func() {}}
	f.mirror = watchcache.New(watchcache.Config[O, T]{
		Source: cache.NewFilteredListWatchFromClient(q.client, q.resource.Resource, q.namespace, func(options *metav1.ListOptions) {
			options.LabelSelector, options.FieldSelector = q.labels, q.fields.String()
		}),
		PageSize: pageSize,
		Reduce:   reduce,
		OnHealth: func(error) { s.feedChanged(&f.users) },
		OnChange: func(_ string, before, after *T) {
			f.reindex(before, after, keys)
			if f.mirror.Health() != nil || reflect.DeepEqual(before, after) {
				return
			}
			for _, object := range []*T{before, after} {
				if object != nil {
					changed(f, object)
				}
			}
		},
	})
	return f
}

func (f *feed[T]) reindex(before, after *T, keys func(*T) []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if before != nil {
		for _, key := range keys(before) {
			// Readers keep the old slice.
			f.index[key] = slices.DeleteFunc(slices.Clone(f.index[key]), func(object *T) bool { return object == before })
			if len(f.index[key]) == 0 {
				delete(f.index, key)
			}
		}
	}
	if after != nil {
		for _, key := range keys(after) {
			f.index[key] = append(f.index[key], after)
		}
	}
}

func (f *feed[T]) get(key string) []*T {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.index[key]
}

func (f *feed[T]) watch(ctx context.Context) {
	ctx, f.stop = context.WithCancel(ctx)
	go f.mirror.Run(ctx)
}

func (f *feed[T]) fill(ctx context.Context) { f.mirror.Fill(ctx) }

// feeds are the feeds of one kind. Those not needed between begin and end are stopped.
type feeds[K comparable, T any] map[K]*feed[T]

func (fs *feeds[K, T]) begin() {
	if *fs == nil {
		*fs = feeds[K, T]{}
	}
	for _, f := range *fs {
		f.users = nil
	}
}

func (fs *feeds[K, T]) need(key K, rule types.UID, create func(K) *feed[T], start func(source)) *feed[T] {
	f := (*fs)[key]
	if f == nil {
		f = create(key)
		(*fs)[key] = f
		start(f)
	}
	f.users = append(f.users, rule)
	return f
}

func (fs *feeds[K, T]) end() {
	for key, f := range *fs {
		if len(f.users) == 0 {
			f.stop()
			delete(*fs, key)
		}
	}
}

// scoped narrows a query to the store's node, if it has one.
func (s *Store) scoped(nodeField string, set fields.Set) fields.Set {
	if s.node != "" {
		set[nodeField] = s.node
	}
	return set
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
