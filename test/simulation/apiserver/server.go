// Package apiserver is a Kubernetes API server in memory, for testing/synctest. Clients reach it through an
// http.RoundTripper, so all of client-go runs as it does in a cluster. It has resource versions, conflicts,
// finalizers, paged lists and watches, and faults on demand. It has no schema validation and no RBAC.
package apiserver

import (
	"net/http"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Config says how a server behaves. The callbacks run under the server's lock.
type Config struct {
	// Latency is how long each request takes to arrive, so that the cluster can change meanwhile.
	Latency time.Duration
	// PageSize, if set, makes pages shorter than clients ask for, as a real server may.
	PageSize int
	// Admit may change an object that a client creates.
	Admit func(Object)
	// OnChange follows each write. If admission has undone all of it, Before and After are the same.
	OnChange func(Change)
	// OnAnswer follows each request, with the error that it got.
	OnAnswer func(*Request, error)
}

// Server serves one store to any number of clients.
type Server struct {
	config Config

	// mu is never held while waiting, as synctest's clock stands still while a goroutine waits for a mutex.
	mu      sync.Mutex
	store   *Store
	watches []*watcher
	faults  []*activeFault
	// pages has the rest of each unfinished list, by its continue token.
	pages  map[string]page
	tokens int
}

// New returns an empty server.
func New(config Config) *Server {
	s := &Server{config: config, pages: map[string]page{}}
	s.store = newStore(func(change Change) {
		for _, w := range s.watches {
			w.offer(change)
		}
		config.OnChange(change)
	})
	return s
}

// Do runs f while no request is being served.
func (s *Server) Do(f func(*Store)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s.store)
}

// Compact forgets old versions, so that no watch or list can go on from one.
func (s *Server) Compact() {
	s.Do(func(store *Store) {
		store.compacted = store.version
		clear(s.pages)
	})
}

// Restore puts a backup in place. Versions go back, and watches end without being told why.
func (s *Server) Restore(backup *Backup) {
	s.Do(func(store *Store) {
		for _, w := range s.watches {
			w.fallBehind(time.Now())
			w.interrupt(Close)
		}
		store.restore(backup)
		clear(s.pages)
	})
}

func (s *Server) serve(r *Request) (*http.Response, error) {
	switch {
	case r.plural == "events" && r.Verb == Patch:
		return respond(http.StatusOK, jsonType, []byte("{}")), nil
	case r.plural == "events":
		return respond(http.StatusCreated, r.contentType, r.body), nil
	case r.plural == "selfsubjectaccessreviews":
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Status.Allowed = true
		return respond(http.StatusCreated, jsonType, encode(review, jsonType)), nil
	case r.Resource == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: r.plural}, "")
	case r.Verb == List:
		return s.list(r)
	case r.Verb == Watch:
		return s.watch(r)
	}
	object, err := s.serveObject(r)
	if err != nil {
		return nil, err
	}
	return respond(http.StatusOK, r.mediaType(), r.encode(object)), nil
}

func (s *Server) serveObject(r *Request) (Object, error) {
	if r.Verb == Create {
		return s.create(r)
	}
	stored := s.store.Get(r.Resource, Key(r.namespace, r.Name))
	if stored == nil {
		return nil, apierrors.NewNotFound(r.Resource.groupResource(), r.Name)
	}
	switch r.Verb {
	case Update, Patch:
		return s.update(r, stored)
	case Delete:
		return stored, s.delete(r, stored)
	}
	return stored, nil
}
