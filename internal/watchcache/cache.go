// Package watchcache keeps a reduced copy of watched objects. It has four things that an informer lacks:
// objects shrink page by page while they are listed, so start-up needs little memory; a writer can put its
// result in ahead of the watch; a broken watch is a state that decisions can read; and a watch that has gone
// silent, or has outlived a restore of etcd, is noticed.
package watchcache

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// Config says what to cache. The callbacks may read the cache. They hold up the watch, so they must be quick.
type Config[O metav1.Object, T any] struct {
	Source cache.ListerWatcherWithContext
	// PageSize bounds how many whole objects are in memory at once.
	PageSize int64
	// Optional is for a resource that many clusters forbid or do not serve. It is then asked for seldom, and
	// Health stays as it is until a watch opens, whatever else fails meanwhile.
	Optional bool
	// HasRoom, if set, is asked before each further object is kept. Without room the cache stops, with ErrNoRoom.
	HasRoom func() bool
	// Reduce returns what is kept of an object, or nil to keep nothing. The result must never change.
	Reduce func(O) *T
	// Key, if set, returns the object's key from what is kept, so that the two share its bytes.
	Key func(*T) string
	// OnChange follows each change. Before or after is nil if the object did not or does not exist.
	OnChange func(key string, before, after *T)
	// OnHealth follows each change of Health.
	OnHealth func(error)
	// OnReconnect follows the start of each watch, unless it merely renews one that ran its full time.
	OnReconnect func()
	// OnList precedes the changes that a whole list brings. Those may go back in time, as after a restore of etcd.
	OnList func()
}

// Cache holds a T for each object, by name or namespace/name.
type Cache[O metav1.Object, T any] struct {
	config Config[O, T]
	synced chan struct{}

	// applying keeps changes and their callbacks in one order.
	applying sync.Mutex

	mu     sync.RWMutex
	items  map[string]item[T]
	health error
	// lists counts the lists that have begun.
	lists    int
	progress Progress
}

type item[T any] struct {
	// uid is a hash, which takes an eighth of the room.
	uid     uint64
	version string
	value   *T
	// list is the value of Cache.lists when the item was advanced.
	list int
}

// New returns an empty cache. Run or Fill fills it.
func New[O metav1.Object, T any](config Config[O, T]) *Cache[O, T] {
	return &Cache[O, T]{config: config, synced: make(chan struct{}), items: map[string]item[T]{}, health: ErrNotSynced}
}

// Get returns what is kept of an object, or nil.
func (c *Cache[O, T]) Get(key string) *T { return c.item(key).value }

func (c *Cache[O, T]) item(key string) item[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.items[key]
}

// Keys returns all keys, in no order.
func (c *Cache[O, T]) Keys() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.items))
}

// Advance stores a known object that was read or written past the watch, unless the cache has a newer version.
// It calls no callback, and says whether the cache knows the object. Only the watch adds and removes objects, so a
// late call cannot bring a deleted one back.
func (c *Cache[O, T]) Advance(object O) bool {
	key, next := c.reduce(object)
	before, _ := c.advance(key, next)
	return before != nil
}

func (c *Cache[O, T]) advance(key string, next item[T]) (before, after *T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.items[key]
	if known.uid != next.uid {
		return nil, nil
	}
	if !older(next.version, known.version) {
		next.list = c.lists
		c.items[key] = next
	}
	return known.value, c.items[key].value
}

// Announce is Advance, with the callback.
func (c *Cache[O, T]) Announce(object O) { c.announce(c.reduce(object)) }

func (c *Cache[O, T]) announce(key string, next item[T]) {
	c.applying.Lock()
	defer c.applying.Unlock()
	before, after := c.advance(key, next)
	c.changed(key, before, after)
}

func (c *Cache[O, T]) reduce(object O) (string, item[T]) {
	reduced := item[T]{uid: uidOf(object), version: object.GetResourceVersion(), value: c.config.Reduce(object)}
	if c.config.Key != nil && reduced.value != nil {
		return c.config.Key(reduced.value), reduced
	}
	return cache.MetaObjectToName(object).String(), reduced
}

var uidSeed = maphash.MakeSeed()

func uidOf(object metav1.Object) uint64 { return maphash.Comparable(uidSeed, object.GetUID()) }

// fits says whether an object may be kept.
func (c *Cache[O, T]) fits(key string, next item[T]) bool {
	grows := next.value != nil && c.item(key).value == nil
	return !grows || c.config.HasRoom == nil || c.config.HasRoom()
}

func (i item[T]) supersedes(other item[T]) bool {
	if i.uid != other.uid {
		return true
	}
	order, err := resourceversion.CompareResourceVersion(i.version, other.version)
	return err != nil || order > 0
}

// store applies one watch event.
func (c *Cache[O, T]) store(key string, next item[T]) {
	c.applying.Lock()
	defer c.applying.Unlock()
	c.mu.Lock()
	known := c.items[key]
	switch {
	case !next.supersedes(known):
		next = known
	case next.value == nil:
		delete(c.items, key)
	default:
		c.items[key] = next
	}
	c.mu.Unlock()
	c.changed(key, known.value, next.value)
}

// replace applies a whole list. Versions may go back here, as after a restore of etcd, except for an object
// that was advanced while the list ran.
func (c *Cache[O, T]) replace(items map[string]item[T]) {
	if c.config.OnList != nil {
		c.config.OnList()
	}
	c.applying.Lock()
	defer c.applying.Unlock()
	c.mu.Lock()
	before := c.items
	for key, listed := range items {
		if known := before[key]; known.list == c.lists && !listed.supersedes(known) {
			items[key] = known
		}
	}
	c.items = maps.Clone(items)
	c.mu.Unlock()
	for key, known := range before {
		if _, stays := items[key]; !stays {
			c.changed(key, known.value, nil)
		}
	}
	for key, listed := range items {
		c.changed(key, before[key].value, listed.value)
	}
}

func (c *Cache[O, T]) changed(key string, before, after *T) {
	if before != after && c.config.OnChange != nil {
		c.config.OnChange(key, before, after)
	}
}
