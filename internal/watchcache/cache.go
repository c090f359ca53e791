// Package mirror keeps a reduced copy of watched objects. It is client-go's
// reflector with a store of our own, for three things that an informer lacks: objects
// shrink page by page while they are listed, so start-up needs little memory; a
// writer can put its result in ahead of the watch; and a broken watch is a state that
// decisions can read.
package watchcache

import (
	"errors"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// ErrNotSynced is a mirror's health until its first list and watch have succeeded or failed.
var ErrNotSynced = errors.New("the watch has not synced yet")

// Config says what to mirror. The callbacks run with no lock held.
type Config[O metav1.Object, T any] struct {
	Source cache.ListerWatcherWithContext
	// PageSize bounds how many whole objects are in memory at once.
	PageSize int64
	// Reduce returns what is kept of an object, or nil to keep nothing. The result must never change.
	Reduce func(O) *T
	// OnChange follows each change. Before or after is nil if the object did not or does not exist.
	OnChange func(key string, before, after *T)
	// OnHealth follows each change of Health.
	OnHealth func(error)
	// OnWatch follows the start of each watch.
	OnWatch func()
}

// Cache holds a T for each object, by name or namespace/name.
type Cache[O metav1.Object, T any] struct {
	config Config[O, T]
	synced chan struct{}

	mu     sync.RWMutex
	items  map[string]item[T]
	health error
	// lists counts the lists that have begun.
	lists int
}

type item[T any] struct {
	uid     types.UID
	version string
	value   *T
	// list is the value of Cache.lists when the item was stored.
	list int
}

// New returns an empty mirror. Run or Fill fills it.
func New[O metav1.Object, T any](config Config[O, T]) *Cache[O, T] {
	return &Cache[O, T]{config: config, synced: make(chan struct{}), items: map[string]item[T]{}, health: ErrNotSynced}
}

// Get returns what is kept of an object, or nil.
func (m *Cache[O, T]) Get(key string) *T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.items[key].value
}

// Keys returns all keys, in no order.
func (m *Cache[O, T]) Keys() []string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.items))
}

// Health is nil while the mirror follows the API server, and else says why it does not.
func (m *Cache[O, T]) Health() error {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.health
}

// Synced is closed once the mirror has been healthy.
func (m *Cache[O, T]) Synced() <-chan struct{} { return m.synced }

// Advance stores a newer version of a known object, read or written past the watch.
// It calls no callback, and says whether the mirror knows the object. Only the watch
// adds and removes objects, so a late call cannot bring a deleted one back.
func (m *Cache[O, T]) Advance(object O) bool {
	before, _ := m.advance(m.reduce(object))
	return before != nil
}

func (m *Cache[O, T]) advance(key string, next item[T]) (before, after *T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := m.items[key]
	if known.uid != next.uid {
		return nil, nil
	}
	if next.supersedes(known) {
		next.list = m.lists
		m.items[key] = next
	}
	return known.value, m.items[key].value
}

func (m *Cache[O, T]) reduce(object O) (string, item[T]) {
	return cache.MetaObjectToName(object).String(),
		item[T]{uid: object.GetUID(), version: object.GetResourceVersion(), value: m.config.Reduce(object)}
}

func (i item[T]) supersedes(other item[T]) bool {
	if i.uid != other.uid {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(i.version, other.version)
	return err != nil || order > 0
}

// store applies one watch event.
func (m *Cache[O, T]) store(key string, next item[T]) {
	m.mu.Lock()
	known := m.items[key]
	switch {
	case !next.supersedes(known):
		next = known
	case next.value == nil:
		delete(m.items, key)
	default:
		m.items[key] = next
	}
	m.mu.Unlock()
	m.changed(key, known.value, next.value)
}

// replace applies a whole list. Versions may go back here, as after a restore of
// etcd, except for an object that was advanced while the list ran.
func (m *Cache[O, T]) replace(items map[string]item[T]) {
	m.mu.Lock()
	before := m.items
	for key, listed := range items {
		if known := before[key]; known.list == m.lists && !listed.supersedes(known) {
			items[key] = known
		}
	}
	m.items = maps.Clone(items)
	m.mu.Unlock()
	for key, known := range before {
		if _, stays := items[key]; !stays {
			m.changed(key, known.value, nil)
		}
	}
	for key, listed := range items {
		m.changed(key, before[key].value, listed.value)
	}
}

func (m *Cache[O, T]) changed(key string, before, after *T) {
	if before != after && m.config.OnChange != nil {
		m.config.OnChange(key, before, after)
	}
}

func (m *Cache[O, T]) setHealth(health error) {
	m.mu.Lock()
	changed := Classify(health) != Classify(m.health)
	if changed {
		m.health = health
	}
	m.mu.Unlock()
	if !changed {
		return
	}
	if m.config.OnHealth != nil {
		m.config.OnHealth(health)
	}
	select {
	case <-m.synced:
	default:
		if health == nil {
			close(m.synced)
		}
	}
}
