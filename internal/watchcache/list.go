package watchcache

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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

// list replaces all objects, and returns the version from which to watch.
func (c *Cache[O, T]) list(ctx context.Context) (string, error) {
	c.mu.Lock()
	c.lists++
	c.mu.Unlock()
	items := map[string]item[T]{}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	version, err := c.eachListed(ctx, func(key string, listed item[T]) {
		if ctx.Err() != nil || !c.fits(key, listed) {
			giveUp(ErrNoRoom)
			return
		}
		// Sharing what has not changed keeps a second list from doubling the memory.
		if known := c.item(key); known.uid == listed.uid && known.version == listed.version {
			listed.value = known.value
		}
		if listed.value != nil {
			items[key] = listed
		}
	})
	if err = cmp.Or(context.Cause(ctx), err); err == nil {
		c.replace(items)
	}
	return version, err
}

// eachListed reads a consistent list. An informer would ask for version 0, which may be stale, and for which the
// API server ignores the page size.
func (c *Cache[O, T]) eachListed(ctx context.Context, visit func(string, item[T])) (version string, err error) {
	return c.eachSelected(ctx, "", visit)
}

// Read lists past the cache, and leaves it as it is. A field selector takes the place of the source's.
func (c *Cache[O, T]) Read(ctx context.Context, fields string) (values []*T, err error) {
	_, err = c.eachSelected(ctx, fields, func(_ string, listed item[T]) {
		if listed.value != nil {
			values = append(values, listed.value)
		}
	})
	return values, err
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
