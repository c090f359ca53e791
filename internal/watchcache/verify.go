package watchcache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"
)

// When etcd is restored from a snapshot, versions go back, and the API server restarts. A watch that is renewed
// from the old version then gets no error. It waits in silence, and once the new versions have caught up it
// skips all that lies between. So a renewed watch is verified, beside it and without holding it up.
type verification int

const (
	// probe compares the API server's version with ours, which takes one empty page. It follows a watch that
	// brought nothing.
	probe verification = iota + 1
	// audit also compares the version of every object, which takes a list. It follows a watch that was cut.
	audit
)

const (
	// A proxy may cut every watch, so audits are rationed.
	auditInterval, auditBurst = 5 * time.Minute, 3
	verifyRetry               = 5 * time.Second
)

var errWentBack = fmt.Errorf("%w: resource versions went back, as after a restore of etcd", ErrNotSynced)

type verifier[O metav1.Object, T any] struct {
	cache  *Cache[O, T]
	audits flowcontrol.PassiveRateLimiter
	asked  chan struct{}

	mu sync.Mutex
	// owed has, for each verification that is still to do, the version up to which the cache should be complete.
	owed map[verification]revision
}

func newVerifier[O metav1.Object, T any](cache *Cache[O, T]) *verifier[O, T] {
	return &verifier[O, T]{
		cache: cache, asked: make(chan struct{}, 1), owed: map[verification]revision{},
		audits: flowcontrol.NewTokenBucketPassiveRateLimiter(float32(1/auditInterval.Seconds()), auditBurst),
	}
}

func (v *verifier[O, T]) ask(what verification, version revision) {
	v.mu.Lock()
	for _, owed := range []verification{probe, what} {
		if !version.before(v.owed[owed]) {
			v.owed[owed] = version
		}
	}
	v.mu.Unlock()
	select {
	case v.asked <- struct{}{}:
	default:
	}
}

// run returns when the cache has proved wrong, or the context has ended. A request that fails proves nothing,
// and is tried again.
func (v *verifier[O, T]) run(ctx context.Context) error {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-v.asked:
		case <-retry:
		}
		err := v.verify(ctx, probe, v.cache.probe)
		if err == nil {
			err = v.verify(ctx, audit, v.rationedAudit)
		}
		switch {
		case errors.Is(err, errWentBack):
			return err
		case err != nil:
			retry = time.After(verifyRetry)
		}
	}
}

func (v *verifier[O, T]) verify(ctx context.Context, what verification, do func(context.Context, revision) error) error {
	v.mu.Lock()
	version, owed := v.owed[what]
	delete(v.owed, what)
	v.mu.Unlock()
	if !owed {
		return nil
	}
	err := do(ctx, version)
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, askedAgain := v.owed[what]; err != nil && !askedAgain {
		v.owed[what] = version
	}
	return err
}

func (v *verifier[O, T]) rationedAudit(ctx context.Context, version revision) error {
	if !v.audits.TryAccept() {
		return errors.New("no audit is due yet")
	}
	return v.cache.audit(ctx, version)
}

func (c *Cache[O, T]) newestVersion() (newest revision) {
	c.each(func(_ string, known item[T]) { newest = max(newest, known.version) })
	return newest
}

// ProbeOptions ask for a list with no objects, which still has the API server's current version.
func ProbeOptions() metav1.ListOptions {
	return metav1.ListOptions{Limit: 1, FieldSelector: "metadata.name=-"}
}

func (c *Cache[O, T]) probe(ctx context.Context, version revision) error {
	page, err := c.readPage(ctx, ProbeOptions(), func(O) {})
	if err == nil && revisionOf(page.GetResourceVersion()).before(version) {
		return errWentBack
	}
	return err
}

// audit checks that the cache and the API server agree on all that happened up to a version. The watch brings
// what is later.
func (c *Cache[O, T]) audit(ctx context.Context, version revision) error {
	defer c.beginPass()()
	agree := true
	_, err := c.eachListed(ctx, func(key string, listed item[T]) {
		if listed.value == nil {
			return
		}
		known := c.mark(key)
		changedSince := version.before(listed.version) || version.before(known.version)
		agree = agree && (changedSince || known.version == listed.version || known.uid == 0 && c.wasOvertaken(key))
	})
	if err != nil {
		return err
	}
	c.each(func(_ string, known item[T]) {
		agree = agree && (known.seen == c.passes || known.value == nil || version.before(known.version))
	})
	if !agree {
		return errWentBack
	}
	return nil
}

func (c *Cache[O, T]) wasOvertaken(key string) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.overtaken.Has(key)
}
