package apiserver

import (
	"cmp"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	bookmarkInterval = time.Minute
	defaultTimeout   = 45 * time.Minute
)

// watcher is the body of a watch's response.
type watcher struct {
	server  *Server
	request *Request
	matches func(Object) bool
	wake    chan struct{}
	// unread belongs to the reader. The server's lock guards all below it.
	unread []byte

	// from is the version that the client asked to start after. After a restore it can lie in the future.
	from  uint64
	queue []event
	// end is what the reader gets once the queue is empty.
	end                   error
	silent                bool
	nextBookmark, timeout time.Time
	// missed is the time of the first change that the client will never get from this watch.
	missed time.Time
}

type event struct {
	frame   []byte
	at, due time.Time
}

func (s *Server) watch(r *Request) (*http.Response, error) {
	matches, err := r.filter()
	if err != nil {
		return nil, err
	}
	from, err := strconv.ParseUint(r.query.Get("resourceVersion"), 10, 64)
	if err != nil || from == 0 {
		return nil, apierrors.NewBadRequest("the simulation watches only from the version of a list or an event")
	}
	seconds, _ := strconv.Atoi(r.query.Get("timeoutSeconds"))
	w := &watcher{
		server: s, request: r, matches: matches, wake: make(chan struct{}, 1), from: from,
		nextBookmark: time.Now().Add(bookmarkInterval),
		timeout:      time.Now().Add(cmp.Or(time.Duration(seconds)*time.Second, defaultTimeout)),
	}
	s.watches = append(s.watches, w)
	switch since := s.store.issuedAt[from]; {
	case from < s.store.compacted:
		w.fallBehind(since)
		w.interrupt(Expire)
	case from > s.store.version:
		w.fallBehind(since)
	default:
		// What a restore took back has higher versions, but came before it.
		for _, change := range s.store.Changes(r.Resource, since) {
			if change.version <= s.store.version {
				w.offer(change)
			}
		}
	}
	header := http.Header{"Content-Type": {r.mediaType() + ";stream=watch"}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: w, ContentLength: -1}, nil
}

// offer queues a change, if it concerns the watch.
func (w *watcher) offer(change Change) {
	if change.Resource != w.request.Resource || change.version <= w.from {
		return
	}
	switch was, is := w.matches(change.Before), w.matches(change.After); {
	case was && is:
		w.send(watch.Modified, change.After, change.At)
	case is:
		w.send(watch.Added, change.After, change.At)
	case was:
		last := change.Before.DeepCopyObject().(Object)
		last.SetResourceVersion(formatVersion(change.version))
		w.send(watch.Deleted, last, change.At)
	}
}

func (w *watcher) send(kind watch.EventType, object Object, at time.Time) {
	if w.silent || w.end != nil {
		w.fallBehind(at)
		return
	}
	due := time.Now()
	if late := w.server.faultOn(w.request, Late); late != nil {
		due = due.Add(late.Delay)
	}
	w.queue = append(w.queue, event{encodeEvent(kind, w.request.encode(object), w.request.mediaType()), at, due})
	w.signal()
}

func (w *watcher) fallBehind(since time.Time) {
	if w.missed.IsZero() || since.Before(w.missed) {
		w.missed = since
	}
}

// interrupt drops what has not been delivered, and ends the watch or leaves it silent.
func (w *watcher) interrupt(how Interruption) {
	if w.silent || w.end != nil {
		return
	}
	if len(w.queue) > 0 {
		w.fallBehind(w.queue[0].at)
	}
	w.queue = nil
	switch how {
	case Silence:
		w.silent = true
	case Close:
		w.end = io.EOF
	case Reset:
		w.end = errReset
	case Expire:
		mediaType, now := w.request.mediaType(), time.Now()
		status := encodeStatus(apierrors.NewResourceExpired("too old resource version").Status(), mediaType)
		w.queue, w.end = []event{{encodeEvent(watch.Error, status, mediaType), now, now}}, io.EOF
	}
	w.signal()
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *watcher) Read(buffer []byte) (int, error) {
	for len(w.unread) == 0 {
		wait, err := w.next()
		if err == nil && wait > 0 {
			err = sleep(w.request.ctx, wait, w.wake)
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(buffer, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// next takes the next event that is due, or says how long there is nothing to do.
func (w *watcher) next() (time.Duration, error) {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	now := time.Now()
	switch {
	case len(w.queue) > 0 && now.Before(w.queue[0].due):
		return w.queue[0].due.Sub(now), nil
	case len(w.queue) > 0:
		w.request.Client.wasBehind(w.request.Resource, w.queue[0].at)
		w.unread, w.queue = w.queue[0].frame, w.queue[1:]
	case w.end != nil:
		return 0, w.end
	case w.silent:
		return defaultTimeout, nil
	case !now.Before(w.timeout):
		w.interrupt(Close)
	case !now.Before(w.nextBookmark):
		w.bookmark()
	default:
		return min(w.timeout.Sub(now), w.nextBookmark.Sub(now)), nil
	}
	return 0, nil
}

func (w *watcher) bookmark() {
	w.nextBookmark = time.Now().Add(bookmarkInterval)
	if version := w.server.store.version; w.request.query.Get("allowWatchBookmarks") == "true" && version >= w.from {
		mark := w.request.Resource.newObject()
		mark.GetObjectKind().SetGroupVersionKind(w.request.Resource.kind)
		mark.SetResourceVersion(formatVersion(version))
		w.send(watch.Bookmark, mark, time.Now())
	}
}

// behindSince is the time of the first change that the client has not got, or zero.
func (w *watcher) behindSince() time.Time {
	if w.missed.IsZero() && len(w.queue) > 0 {
		return w.queue[0].at
	}
	return w.missed
}

func (w *watcher) Close() error {
	w.server.mu.Lock()
	defer w.server.mu.Unlock()
	if i := slices.Index(w.server.watches, w); i >= 0 {
		w.server.watches = slices.Delete(w.server.watches, i, i+1)
		w.request.Client.watchEnded(w.request.Resource, w.behindSince())
		w.queue, w.end = nil, io.ErrClosedPipe
		w.signal()
	}
	return nil
}
