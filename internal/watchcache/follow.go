package watchcache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

const pageTimeout = time.Minute

// emptyWatch is what client-go returns, with no error, when a watch gets no answer.
var emptyWatch = reflect.TypeOf(watch.NewEmptyWatch())

var (
	errNoAnswer  = errors.New("the watch got no answer")
	errListAgain = errors.New("the watch failed")
)

// backoff is shorter than client-go's, which reaches a minute: nodes wait while a watch is down.
var backoff = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 3 * time.Second, Steps: math.MaxInt32}

// Run follows the API server until the context ends, through any failure.
func (m *Cache[O, T]) Run(ctx context.Context) {
	f := &follower[O, T]{mirror: m}
	reflector := cache.NewReflectorWithOptions(f, nil, f, cache.ReflectorOptions{
		Name: "mirror", TypeDescription: fmt.Sprintf("%T", *new(O)), Backoff: new(backoff),
	})
	// Failures show in Health, so the reflector's own loop, which logs each one, is not used.
	_ = backoff.DelayWithReset(clock.RealClock{}, time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		_ = reflector.ListAndWatchWithContext(ctx)
		// Where lists work and watches do not, listing must not take up the API server.
		select {
		case <-ctx.Done():
		case <-time.After(min(10*time.Duration(f.wasted.Swap(0)), time.Minute)):
		}
		return false, nil
	})
}

// Fill lists once, for a caller that does not watch. The result shows in Health.
func (m *Cache[O, T]) Fill(ctx context.Context) {
	items, _, err := m.list(ctx)
	if err == nil {
		m.replace(items)
	}
	m.setHealth(err)
}

// CatchUp advances every known object to at least the moment of the call, as the watch would.
func (m *Cache[O, T]) CatchUp(ctx context.Context) error {
	_, err := m.eachListed(ctx, func(object O) {
		key, listed := m.reduce(object)
		before, after := m.advance(key, listed)
		m.changed(key, before, after)
	})
	return err
}

func (m *Cache[O, T]) list(ctx context.Context) (map[string]item[T], string, error) {
	m.mu.Lock()
	m.lists++
	m.mu.Unlock()
	items := map[string]item[T]{}
	version, err := m.eachListed(ctx, func(object O) {
		key, listed := m.reduce(object)
		m.mu.RLock()
		defer m.mu.RUnlock()
		// Sharing what has not changed keeps a second list from doubling the memory.
		if known := m.items[key]; known.uid == listed.uid && known.version == listed.version {
			listed.value = known.value
		}
		if listed.value != nil {
			items[key] = listed
		}
	})
	return items, version, err
}

// eachListed reads a consistent list. The reflector would ask for version 0, which
// may be stale, and for which the API server ignores the page size.
func (m *Cache[O, T]) eachListed(ctx context.Context, visit func(O)) (version string, err error) {
	options := metav1.ListOptions{Limit: m.config.PageSize}
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := m.config.Source.ListWithContext(pageCtx, options)
		cancel()
		if err != nil {
			return "", err
		}
		if err := meta.EachListItemWithAlloc(page, func(object runtime.Object) error { visit(object.(O)); return nil }); err != nil {
			return "", err
		}
		list, err := meta.ListAccessor(page)
		if err != nil {
			return "", err
		}
		if options.Continue = list.GetContinue(); options.Continue == "" {
			return list.GetResourceVersion(), nil
		}
	}
}

// follower is both the source and the store of a reflector. Listed objects go past
// the reflector, which sees only the list's version.
type follower[O metav1.Object, T any] struct {
	cache.ListerWatcher // Never called: the reflector prefers the methods with a context.
	mirror              *Cache[O, T]
	// wasted is how long the last list took, until a watch follows it.
	wasted atomic.Int64
}

func (f *follower[O, T]) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	start := time.Now()
	items, version, err := f.mirror.list(ctx)
	if err != nil {
		f.report(ctx, err)
		return nil, err
	}
	f.wasted.Store(int64(time.Since(start)))
	f.mirror.replace(items)
	return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: version}}, nil
}

func (f *follower[O, T]) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	w, err := f.mirror.config.Source.WatchWithContext(ctx, options)
	if err == nil && reflect.TypeOf(w) == emptyWatch {
		err = errNoAnswer
	}
	if f.report(ctx, err); err != nil {
		// After some errors the reflector would only watch again, and the mirror be
		// healthy while it still holds what it had before the gap.
		return nil, errListAgain
	}
	f.wasted.Store(0)
	if f.mirror.config.OnWatch != nil {
		f.mirror.config.OnWatch()
	}
	return w, nil
}

func (f *follower[O, T]) report(ctx context.Context, err error) {
	if ctx.Err() == nil {
		f.mirror.setHealth(err)
	}
}

// IsWatchListSemanticsUnSupported keeps the reflector to the paged list.
func (*follower[O, T]) IsWatchListSemanticsUnSupported() bool { return true }

func (f *follower[O, T]) Add(object any) error { return f.Update(object) }

func (f *follower[O, T]) Update(object any) error {
	f.mirror.store(f.mirror.reduce(object.(O)))
	return nil
}

func (f *follower[O, T]) Delete(object any) error {
	f.mirror.store(cache.MetaObjectToName(object.(O)).String(), item[T]{})
	return nil
}

func (*follower[O, T]) Replace([]any, string) error { return nil }

func (*follower[O, T]) Resync() error { return nil }
