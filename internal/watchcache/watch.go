package watchcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/interruptible"
)

// An idle watch and one that a proxy has dropped look alike. So each watch asks the API server to end it after
// a short time, and is then renewed from its last version, which costs no list. One that does not end is dead.
const (
	shortestWatch = 30 * time.Second
	watchJitter   = 1.0 / 3
	// answerTimeout is how long a watch may take to open, and how long it may be silent past its time.
	answerTimeout = 10 * time.Second
	// lateness is how long after its time a watch may end, and still count as ended by the API server.
	lateness = 2 * time.Second
)

// emptyWatch is what client-go returns, with no error, when a watch gets no answer.
var emptyWatch = reflect.TypeOf(watch.NewEmptyWatch())

var (
	errNoAnswer = errors.New("the watch got no answer")
	errSilent   = fmt.Errorf("%w: it went silent", ErrNotSynced)
)

// backoff is shorter than client-go's, which reaches a minute: nodes wait while a watch is down.
var backoff = wait.Backoff{
	Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Cap: 3 * time.Second, Steps: math.MaxInt32,
}

// Run follows the API server until the context ends, through any failure. After a failure the cache is
// unhealthy until it has listed again and a new watch is open.
func (c *Cache[O, T]) Run(ctx context.Context) {
	var denials denials
	silences := 0
	delay := backoff.DelayWithReset(clock.RealClock{}, time.Minute)
	for ctx.Err() == nil {
		start, pause := time.Now(), time.Duration(0)
		version, err := c.list(ctx)
		if err == nil {
			listTook := time.Since(start)
			err = c.follow(ctx, version, &silences)
			if errors.Is(err, errSilent) {
				silences++
			}
			if c.Health() == nil {
				denials.reset()
			} else {
				// Where lists work and watches do not, listing must not take up the API server.
				pause = min(10*listTook, time.Minute)
			}
		}
		if ctx.Err() == nil && !c.absent() {
			c.setHealth(denials.filter(err))
		}
		if c.absent() || errors.Is(err, ErrNoRoom) {
			pause += longPause
		}
		interruptible.Sleep(ctx, pause+delay())
	}
}

// longPause is how long a cache waits before it asks again for an optional resource that is absent, or for
// objects that did not fit.
const longPause = time.Minute

func (c *Cache[O, T]) absent() bool {
	cause := Classify(c.Health())
	return c.config.Optional && (cause == Forbidden || cause == NotServed)
}

// follow runs one watch after another, from a version, and returns why it cannot go on. Silences counts the
// watches in a row that went silent. After two, an open watch is no proof of health until it has shown life.
func (c *Cache[O, T]) follow(ctx context.Context, version string, silences *int) error {
	ctx, fail := context.WithCancelCause(ctx)
	verifier := newVerifier(c)
	var verifying sync.WaitGroup
	verifying.Go(func() { fail(verifier.run(ctx)) })
	defer verifying.Wait()
	defer fail(nil)
	c.setProgress(Progress{Since: time.Now(), version: version})
	defer c.setProgress(Progress{})
	// An object that is ahead of the list was written while the list ran. That may have been before a restore, and
	// then its version would outrank all that the watch brings.
	if newest := c.newestVersion(); revisionOf(version).before(newest) {
		verifier.ask(probe, newest)
	}

	for reconnect := true; ; {
		end, err := c.watch(ctx, version, func(showedLife bool) {
			if showedLife {
				*silences = 0
			}
			if *silences < 2 {
				c.setHealth(nil)
			}
			if reconnect && c.config.OnReconnect != nil {
				c.config.OnReconnect()
			}
			reconnect = false
		})
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		case !end.onTime:
			verifier.ask(audit, revisionOf(end.version))
		case end.version == version:
			verifier.ask(probe, revisionOf(end.version))
		}
		// The same goes for the answer to a write that comes only after the list.
		if ahead := c.takeAhead(); revisionOf(end.version).before(ahead) {
			verifier.ask(probe, ahead)
		}
		version, reconnect = end.version, !end.onTime
	}
}

// watchEnd is how a watch ended without an error.
type watchEnd struct {
	// version is that of the last event or bookmark.
	version string
	// onTime says that it ran for as long as we asked, so that nothing can have happened to the API server.
	onTime bool
}

// watch calls progress when it is open, and again at each sign of life.
func (c *Cache[O, T]) watch(ctx context.Context, version string, progress func(life bool)) (watchEnd, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	length := wait.Jitter(shortestWatch, watchJitter).Truncate(time.Second)
	asked, giveUp := time.Now(), time.AfterFunc(answerTimeout, cancel)
	stream, err := c.config.Source.WatchWithContext(ctx, metav1.ListOptions{
		ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(length.Seconds())),
	})
	if err == nil {
		defer stream.Stop()
	}
	switch {
	case !giveUp.Stop() || reflect.TypeOf(stream) == emptyWatch:
		return watchEnd{}, errNoAnswer
	case err != nil:
		return watchEnd{}, err
	}
	progress(false)

	last, err := c.receive(ctx, stream, time.Now().Add(length), func() { progress(true) })
	last = cmp.Or(last, version)
	lasted := time.Since(asked)
	if err == nil && last == version && lasted < time.Second {
		err = errNoAnswer // Renewing it at once would be a hot loop.
	}
	onTime := lasted >= length && lasted <= length+lateness
	if err == nil && onTime {
		progress(true)
	}
	return watchEnd{last, onTime}, err
}

// receive applies events until the stream ends, which it should at the given time, and returns the last version.
func (c *Cache[O, T]) receive(ctx context.Context, from watch.Interface, end time.Time, first func()) (string, error) {
	version := ""
	silence := time.NewTimer(answerTimeout)
	defer silence.Stop()
	for {
		silence.Reset(max(0, time.Until(end)) + answerTimeout)
		select {
		case <-ctx.Done():
			return version, ctx.Err()
		case <-silence.C:
			return version, errSilent
		case event, open := <-from.ResultChan():
			if !open {
				return version, nil
			}
			object, ok := event.Object.(O)
			if !ok || event.Type == watch.Error {
				// The cause is seldom more than a version that is too old. If it is more, the list will tell.
				cause := apierrors.FromObject(event.Object).Error()
				return version, fmt.Errorf("%w: it ended with: %s", ErrNotSynced, cause)
			}
			if err := c.apply(event.Type, object); err != nil {
				return version, err
			}
			if version == "" {
				first()
			}
			version = object.GetResourceVersion()
			c.setProgress(Progress{Since: c.Progress().Since, version: version})
		}
	}
}

func (c *Cache[O, T]) apply(change watch.EventType, object O) error {
	switch change {
	case watch.Added, watch.Modified:
		// The event for our own write brings what the cache has already.
		if identityOf[T](object).same(c.item(c.keyOf(object))) {
			return nil
		}
		key, next := c.reduce(object)
		if !c.fits(key, next) {
			return ErrNoRoom
		}
		c.store(key, next)
	case watch.Deleted:
		c.store(c.keyOf(object), item[T]{})
	}
	return nil
}
