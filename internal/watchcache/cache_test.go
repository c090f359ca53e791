package watchcache

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

func node(uid types.UID, version string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: uid, ResourceVersion: version}}
}

func identify(n *corev1.Node) *string { return new(string(n.UID) + "@" + n.ResourceVersion) }

// A real API server cannot be made to give these orders on demand.
func TestOrderOfWatchListAndWrites(t *testing.T) {
	source := &cache.ListWatch{}
	var c *Cache[*corev1.Node, string]
	write := func() { c.Advance(node("u", "10")) }
	event := func(change watch.EventType, uid types.UID, version string) func() {
		return func() {
			if err := c.apply(change, node(uid, version)); err != nil {
				t.Error(err)
			}
		}
	}
	list := func(version string, meanwhile func()) func() {
		return func() {
			source.ListWithContextFunc = func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				meanwhile()
				return &corev1.NodeList{Items: []corev1.Node{*node("u", version)}}, nil
			}
			c.Fill(t.Context())
		}
	}
	for name, tc := range map[string]struct {
		want  string
		steps []func()
	}{
		"a write is seen at once":              {"u@10", []func(){write}},
		"a late event does not undo a write":   {"u@10", []func(){write, event(watch.Modified, "u", "9")}},
		"a late write does not undo an event":  {"u@11", []func(){event(watch.Modified, "u", "11"), write}},
		"a late write does not revive a node":  {"", []func(){event(watch.Deleted, "u", "11"), write}},
		"a late write spares a successor":      {"v@7", []func(){event(watch.Added, "v", "7"), write}},
		"a write during a list outlives it":    {"u@10", []func(){list("6", write)}},
		"a list after a restore may go behind": {"u@3", []func(){write, list("3", func() {})}},
	} {
		c = New(Config[*corev1.Node, string]{Source: source, Reduce: identify})
		list("5", func() {})()
		for _, step := range tc.steps {
			step()
		}
		if got := ptr.Deref(c.Get("n"), ""); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAWriterCanTellWhetherItsObjectIsTheCachedOne(t *testing.T) {
	c := New(Config[*corev1.Node, string]{Reduce: identify})
	if c.Advance(node("u", "5")) != nil {
		t.Error("an unknown object passes for known")
	}
	if err := c.apply(watch.Added, node("u", "5")); err != nil {
		t.Fatal(err)
	}
	if newer := c.Advance(node("u", "7")); newer != c.Get("n") {
		t.Error("a newer version is not the cached one")
	}
	if older := c.Advance(node("u", "6")); older == nil || older == c.Get("n") {
		t.Error("an older version passes for unknown, or for the cached one")
	}
}

func TestCatchUpTellsOfWhatItChanges(t *testing.T) {
	listed, changes := node("u", "5"), 0
	c := New(Config[*corev1.Node, string]{
		Source: &cache.ListWatch{ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &corev1.NodeList{Items: []corev1.Node{*listed}}, nil
		}},
		Reduce:   identify,
		OnChange: func(string, *string, *string) { changes++ },
	})
	c.Fill(t.Context())
	listed = node("u", "6")
	if err := errors.Join(c.CatchUp(t.Context()), c.CatchUp(t.Context())); err != nil || changes != 2 {
		t.Errorf("got %d changes and %v, want one for the list and one for the newer version", changes, err)
	}
}

// Whatever lists and events come, both kinds of table hold what a plain map does, and so do the callbacks.
func TestListsAndEventsAgainstAMap(t *testing.T) {
	byLength := func(n *corev1.Node) string { return strconv.Itoa(len(n.Name)) }
	for _, group := range []func(*corev1.Node) string{nil, byLength} {
		random := rand.New(rand.NewPCG(1, 2))
		stored, told := map[string]corev1.Node{}, map[string]string{}
		c := New(Config[*corev1.Node, string]{
			Source: &cache.ListWatch{ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
				return &corev1.NodeList{Items: slices.Collect(maps.Values(stored))}, nil
			}},
			Reduce: identify, Group: group,
			OnChange: func(key string, before, after *string) {
				if told[key] != ptr.Deref(before, "") {
					t.Fatalf("%s was %q, and not %q", key, told[key], ptr.Deref(before, ""))
				}
				if told[key] = ptr.Deref(after, ""); after == nil {
					delete(told, key)
				}
			},
		})
		for round := range 200 {
			watching := round%2 == 1
			for step := range random.IntN(8) {
				n, change := node(types.UID(strconv.Itoa(random.IntN(2))), strconv.Itoa(1+8*round+step)), watch.Modified
				// Some names are part of others, and some differ only before their last letters.
				n.Name = []string{"", "a-00000", "b-00000"}[random.IntN(3)] + strconv.FormatInt(random.Int64N(16), 2)
				if stored[n.Name] = *n; random.IntN(3) == 0 {
					delete(stored, n.Name)
					change = watch.Deleted
				}
				if watching && c.apply(change, n) != nil {
					t.Fatal("an event was refused")
				}
			}
			if !watching {
				c.Fill(t.Context())
			}
			want, got := map[string]string{}, map[string]string{}
			for _, n := range stored {
				want[c.keyOf(&n)] = *identify(&n)
			}
			for _, key := range c.Keys() {
				got[key] = *c.Get(key)
			}
			if !maps.Equal(got, want) || !maps.Equal(told, want) {
				t.Fatalf("round %d: has %v and told of %v, want %v", round, got, told, want)
			}
		}
	}
}

func TestAnAuditAllowsForADeletionMeanwhile(t *testing.T) {
	meanwhile := func() {}
	c := New(Config[*corev1.Node, string]{
		Source: &cache.ListWatch{ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			meanwhile()
			return &corev1.NodeList{Items: []corev1.Node{*node("u", "5")}}, nil
		}},
		Reduce: identify,
	})
	c.Fill(t.Context())
	meanwhile = func() { _ = c.apply(watch.Deleted, node("u", "6")) }
	if err := c.audit(t.Context(), 5); err != nil {
		t.Errorf("the node was deleted during the audit: %v", err)
	}
	if err := c.audit(t.Context(), 6); !errors.Is(err, errWentBack) {
		t.Errorf("the node has come back: %v", err)
	}
}
