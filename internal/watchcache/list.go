package watchcache

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
)

const pageTimeout = time.Minute

// Fill lists once, for a caller that does not watch. The result shows in Health.
func (c *Cache[O, T]) Fill(ctx context.Context) {
	_, err := c.list(ctx)
	c.setHealth(err)
}

// CatchUp advances every known object to at least the moment of the call, as the watch would.
func (c *Cache[O, T]) CatchUp(ctx context.Context) error {
	_, err := c.eachListed(ctx, func(key string, listed item[T]) {
		if listed.supersedes(c.item(key)) {
			c.announce(key, listed)
		}
	})
	return err
}

// list replaces all objects, and returns the version from which to watch. It marks the objects that it knows, and
// sets aside only those that differ, so a second list takes next to no memory. One that fails changes nothing.
func (c *Cache[O, T]) list(ctx context.Context) (string, error) {
	defer c.beginPass()()
	news := c.newTable()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	version, err := c.eachListed(ctx, func(key string, listed item[T]) {
		switch {
		case ctx.Err() != nil || !c.fits(key, listed):
			giveUp(ErrNoRoom)
		case listed.value != nil && !listed.same(c.mark(key)):
			news.set(key, listed)
		}
	})
	if err = cmp.Or(context.Cause(ctx), err); err == nil {
		c.replace(news)
	}
	return version, err
}

func (c *Cache[O, T]) beginPass() (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passes++
	c.overtaken = sets.New[string]()
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.overtaken = nil
	}
}

// mark notes that this pass has come by a key, and returns what the cache has under it.
func (c *Cache[O, T]) mark(key string) item[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.items.get(key)
	if known.uid != 0 {
		known.seen = c.passes
		c.items.set(key, known)
	}
	return known
}

type change[T any] struct {
	key           string
	before, after *T
}

// replace ends a list. The callbacks follow once the cache has all of it.
func (c *Cache[O, T]) replace(news table[T]) {
	if c.config.OnList != nil {
		c.config.OnList()
	}
	c.applying.Lock()
	defer c.applying.Unlock()
	if c.adopt(news) {
		c.each(func(key string, listed item[T]) { c.changed(key, nil, listed.value) })
		return
	}
	for _, change := range c.merge(news) {
		c.changed(change.key, change.before, change.after)
	}
}

// adopt saves an empty cache from copying a list.
func (c *Cache[O, T]) adopt(news table[T]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasEmpty := c.items.empty()
	if wasEmpty {
		c.items = news
	}
	return wasEmpty
}

// merge removes what has no mark, and adds the news. Versions may go back here, as after a restore of etcd, except
// for an object that was advanced while the list ran.
func (c *Cache[O, T]) merge(news table[T]) (changes []change[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, known := range c.items.all() {
		if known.seen != c.passes {
			changes = append(changes, change[T]{key: key, before: known.value})
		}
	}
	for _, gone := range changes {
		c.items.delete(gone.key)
	}
	for key, listed := range news.all() {
		if known := c.items.get(key); !c.overtaken.Has(key) || listed.supersedes(known) {
			c.items.set(key, listed)
			changes = append(changes, change[T]{key, known.value, listed.value})
		}
	}
	return changes
}

// eachListed reads a consistent list. An informer would ask for version 0, which may be stale, and for which the
// API server ignores the page size.
func (c *Cache[O, T]) eachListed(ctx context.Context, visit func(string, item[T])) (version string, err error) {
	return c.eachSelected(ctx, "", visit)
}

// Read lists past the cache, and leaves it as it is. A field selector takes the place of the source's.
func (c *Cache[O, T]) Read(ctx context.Context, fields string, visit func(key string, value *T)) error {
	_, err := c.eachSelected(ctx, fields, func(key string, listed item[T]) {
		if listed.value != nil {
			visit(key, listed.value)
		}
	})
	return err
}

func (c *Cache[O, T]) eachSelected(ctx context.Context, fields string, visit func(string, item[T])) (string, error) {
	options := metav1.ListOptions{Limit: c.config.PageSize, FieldSelector: fields}
	for {
		page, err := c.readPage(ctx, options, func(object O) { visit(c.reduce(object)) })
		if err != nil {
			return "", err
		}
		options.Continue = page.GetContinue()
		if options.Continue == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

func (c *Cache[O, T]) readPage(ctx context.Context, options metav1.ListOptions, visit func(O)) (meta.List, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := c.config.Source.ListWithContext(ctx, options)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
		visit(object.(O))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}
