package watchcache

import (
	"context"
	"errors"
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
