package watchcache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// server has one node, and watches that end on time and bring nothing unless a test says so.
type server struct {
	sync.Mutex
	version, nodeVersion string
	failure              error
	silent               bool
	stream               *watch.RaceFreeFakeWatcher
	lists                int
	health               []Cause
	cache                *Cache[*corev1.Node, string]
}

func (s *server) ListWithContext(_ context.Context, options metav1.ListOptions) (runtime.Object, error) {
	s.Lock()
	defer s.Unlock()
	list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: s.version}}
	if options.FieldSelector == "" && s.failure == nil {
		list.Items, s.lists = []corev1.Node{*node("u", s.nodeVersion)}, s.lists+1
	}
	return list, s.failure
}

func (s *server) WatchWithContext(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.Lock()
	defer s.Unlock()
	stream := watch.NewRaceFreeFake()
	if s.stream = stream; !s.silent {
		time.AfterFunc(time.Duration(*options.TimeoutSeconds)*time.Second, stream.Stop)
	}
	return stream, s.failure
}

// then changes the server, and lets time pass.
func (s *server) then(wait time.Duration, change func()) {
	s.Lock()
	change()
	s.Unlock()
	time.Sleep(wait)
	synctest.Wait()
}

func TestFaultsOfAWatch(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("no role"))
	for name, tc := range map[string]struct {
		story func(*server)
		// lists and health are what follows the first list.
		lists  int
		health []Cause
		node   string
	}{
		"an idle cluster is not listed again": {
			story: func(s *server) { s.then(time.Hour, func() {}) },
			node:  "u@90",
		},
		"a cut watch is renewed and audited, with no break in health": {
			story: func(s *server) { s.then(time.Hour, s.stream.Stop) },
			lists: 1, node: "u@90",
		},
		"a proxy that cuts every watch causes few lists": {
			story: func(s *server) {
				for range 36 {
					s.then(15*time.Second, s.stream.Stop)
				}
			},
			lists: auditBurst + 1, node: "u@90",
		},
		"a silent watch is noticed": {
			story: func(s *server) {
				s.then(2*time.Second, func() { s.silent = true; s.stream.Stop() })
				s.then(time.Minute, func() { s.silent, s.version, s.nodeVersion = false, "101", "101" })
			},
			lists: 2, health: []Cause{NotSynced, Healthy}, node: "u@101",
		},
		"watches that are all silent are not healthy, until one works": {
			story: func(s *server) {
				s.then(2*time.Second, func() { s.silent = true; s.stream.Stop() })
				s.then(10*time.Minute, func() {})
				s.then(2*time.Minute, func() { s.silent = false })
				s.then(0, func() { s.lists = 0 }) // Their number depends on the jitter.
			},
			health: []Cause{NotSynced, Healthy, NotSynced, Healthy}, node: "u@90",
		},
		"an error in the stream is unhealthy until the list is done": {
			story: func(s *server) {
				s.then(time.Second, func() { s.stream.Error(&apierrors.NewResourceExpired("too old").ErrStatus) })
			},
			lists: 1, health: []Cause{NotSynced, Healthy}, node: "u@90",
		},
		"a restore is noticed when the watch is cut": {
			story: func(s *server) {
				s.then(time.Second, func() { s.version, s.nodeVersion = "50", "40"; s.stream.Stop() })
			},
			lists: 1, health: []Cause{NotSynced, Healthy}, node: "u@40",
		},
		"a restore is noticed when the watch ends on time": {
			story: func(s *server) { s.then(time.Minute, func() { s.version, s.nodeVersion = "50", "40" }) },
			lists: 1, health: []Cause{NotSynced, Healthy}, node: "u@40",
		},
		"a restore is noticed after versions have caught up": {
			story: func(s *server) {
				s.then(time.Second, func() { s.version, s.nodeVersion = "120", "95"; s.stream.Stop() })
			},
			lists: 2, health: []Cause{NotSynced, Healthy}, node: "u@95",
		},
		"an answer from before a restore, which comes after the list, does not stay": {
			story: func(s *server) { s.then(time.Minute, func() { s.cache.Advance(node("u", "150")) }) },
			lists: 1, health: []Cause{NotSynced, Healthy}, node: "u@90",
		},
		"a restart is no missing right": {
			story: func(s *server) {
				s.then(time.Minute, func() { s.failure = syscall.ECONNREFUSED; s.stream.Stop() })
				s.then(startUpGrace-time.Second, func() { s.failure = forbidden })
				s.then(time.Minute, func() { s.failure = nil })
			},
			lists: 1, health: []Cause{Unreachable, Refused, Healthy}, node: "u@90",
		},
		"a right that stays missing is reported": {
			story:  func(s *server) { s.then(time.Minute, func() { s.failure = forbidden; s.stream.Stop() }) },
			health: []Cause{Refused, Forbidden}, node: "u@90",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{version: "100", nodeVersion: "90"}
				c := New(Config[*corev1.Node, string]{Source: s, Reduce: identify, OnHealth: func(health error) {
					s.Lock()
					defer s.Unlock()
					s.health = append(s.health, Classify(health))
				}})
				s.cache = c
				go c.Run(t.Context())
				s.then(5*time.Second, func() {})
				s.then(0, func() { s.lists, s.health = 0, nil })
				tc.story(s)
				if got := *c.Get("n"); got != tc.node || s.lists != tc.lists || !slices.Equal(s.health, tc.health) {
					t.Errorf("got %s after %d lists and health %v, want %s, %d and %v",
						got, s.lists, s.health, tc.node, tc.lists, tc.health)
				}
			})
		})
	}
}

func TestAnOptionalResourceStaysAbsentThroughAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{version: "1", nodeVersion: "1", failure: apierrors.NewNotFound(corev1.Resource("nodes"), "")}
		c := New(Config[*corev1.Node, corev1.Node]{
			Source: s, Optional: true, Reduce: func(node *corev1.Node) *corev1.Node { return node },
		})
		go c.Run(t.Context())
		s.then(time.Second, func() {})
		s.then(5*time.Minute, func() { s.failure = syscall.ECONNREFUSED })
		if got := Classify(c.Health()); got != NotServed {
			t.Errorf("during the outage the health is %v", c.Health())
		}
		s.then(70*time.Second, func() { s.failure = nil })
		if c.Health() != nil {
			t.Errorf("once it is served the health is %v", c.Health())
		}
	})
}

func TestACacheWithNoRoomStopsGrowingAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, room := &server{version: "100", nodeVersion: "90"}, false
		c := New(Config[*corev1.Node, string]{Source: s, Reduce: identify, HasRoom: func() bool {
			s.Lock()
			defer s.Unlock()
			return room
		}})
		expect := func(when string, health Cause, objects int) {
			t.Helper()
			if got := Classify(c.Health()); got != health || len(c.Keys()) != objects {
				t.Errorf("%s: health is %v with %v, want %v with %d objects", when, got, c.Keys(), health, objects)
			}
		}
		go c.Run(t.Context())
		s.then(longPause/2, func() {})
		expect("the list does not fit", NoRoom, 0)
		if s.lists != 1 {
			t.Errorf("listed %d times before the pause was over", s.lists)
		}
		s.then(longPause, func() { room = true })
		expect("there is room again", Healthy, 1)

		s.then(0, func() { room = false; s.stream.Modify(node("u", "101")) })
		expect("a known object changes", Healthy, 1)
		other := node("v", "102")
		other.Name = "other"
		s.then(0, func() { s.stream.Add(other) })
		expect("a further object does not fit", NoRoom, 1)
	})
}
