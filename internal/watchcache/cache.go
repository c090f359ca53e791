// Package watchcache keeps a reduced copy of watched objects. It has four things that an informer lacks:
// objects shrink page by page while they are listed, so start-up needs little memory; a writer can put its
// result in ahead of the watch; a broken watch is a state that decisions can read; and a watch that has gone
// silent, or has outlived a restore of etcd, is noticed.
package watchcache

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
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
	// Group, if set, returns something that a few dozen objects share and that never changes, such as a pod's node.
	// They then take less room, and InGroup finds them. Keys are then for SplitKey.
	Group func(O) string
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

	mu       sync.RWMutex
	items    table[T]
	health   error
	progress Progress
	// passes counts the lists and audits that have begun. No two run at once.
	passes uint32
	// overtaken is set while one runs. It has the keys that were advanced or removed meanwhile.
	overtaken sets.Set[string]
	// ahead is the newest version that was stored past the watch since the watch was last renewed.
	ahead revision
}

// New returns an empty cache. Run or Fill fills it.
func New[O metav1.Object, T any](config Config[O, T]) *Cache[O, T] {
	c := &Cache[O, T]{config: config, synced: make(chan struct{}), health: ErrNotSynced}
	c.items = c.newTable()
	return c
}

func (c *Cache[O, T]) newTable() table[T] {
	if c.config.Group != nil {
		return groupedTable[T]{}
	}
	return plainTable[T]{}
}

// Get returns what is kept of an object, or nil.
func (c *Cache[O, T]) Get(key string) *T { return c.item(key).value }

func (c *Cache[O, T]) item(key string) item[T] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.items.get(key)
}

// Keys returns all keys, in no order.
func (c *Cache[O, T]) Keys() (keys []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for key := range c.items.all() {
		keys = append(keys, key)
	}
	return keys
}

// InGroup visits a group's objects, in no order. The cache must have groups, and visit must not use it.
func (c *Cache[O, T]) InGroup(group string, visit func(name string, value *T)) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, known := range c.items.(groupedTable[T]).members(group) {
		visit(known.name(), known.value)
	}
}

// each holds no lock during a visit, so a long walk holds up nobody. It may miss what changes meanwhile.
func (c *Cache[O, T]) each(visit func(string, item[T])) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for key, known := range c.items.all() {
		c.mu.RUnlock()
		visit(key, known)
		c.mu.RLock()
	}
}

// Advance stores a known object that was read or written past the watch, unless the cache has a newer version.
// It calls no callback. It returns what Reduce has made of the object, or nil if the cache does not know the object.
// Only the watch adds and removes objects, so a late call cannot bring a deleted one back.
func (c *Cache[O, T]) Advance(object O) *T {
	key, next := c.reduce(object)
	if before, _ := c.advance(key, next); before == nil {
		return nil
	}
	return next.value
}

func (c *Cache[O, T]) advance(key string, next item[T]) (before, after *T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.items.get(key)
	if known.uid != next.uid {
		return nil, nil
	}
	if next.version.before(known.version) {
		return known.value, known.value
	}
	next.seen = known.seen
	c.items.set(key, next)
	c.overtake(key)
	c.ahead = max(c.ahead, next.version)
	return known.value, next.value
}

func (c *Cache[O, T]) takeAhead() (version revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	version, c.ahead = c.ahead, 0
	return version
}

// overtake needs the lock.
func (c *Cache[O, T]) overtake(key string) {
	if c.overtaken != nil {
		c.overtaken.Insert(key)
	}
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
	reduced := identityOf[T](object)
	reduced.value = c.config.Reduce(object)
	return c.keyOf(object), reduced
}

func (c *Cache[O, T]) keyOf(object O) string {
	name := cache.MetaObjectToName(object).String()
	if c.config.Group == nil {
		return name
	}
	return c.config.Group(object) + separator + name
}

// fits says whether an object may be kept.
func (c *Cache[O, T]) fits(key string, next item[T]) bool {
	grows := next.value != nil && c.item(key).value == nil
	return !grows || c.config.HasRoom == nil || c.config.HasRoom()
}

// store applies one watch event.
func (c *Cache[O, T]) store(key string, next item[T]) {
	c.applying.Lock()
	defer c.applying.Unlock()
	c.mu.Lock()
	known := c.items.get(key)
	switch {
	case !next.supersedes(known):
		next = known
	case next.value != nil:
		c.items.set(key, next)
	case known.uid != 0:
		c.items.delete(key)
		c.overtake(key)
	}
	c.mu.Unlock()
	c.changed(key, known.value, next.value)
}

func (c *Cache[O, T]) changed(key string, before, after *T) {
	if before != after && c.config.OnChange != nil {
		c.config.OnChange(key, before, after)
	}
}
