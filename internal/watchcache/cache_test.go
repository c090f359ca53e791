package watchcache

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

func node(uid types.UID, version string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", UID: uid, ResourceVersion: version}}
}

// A real API server cannot be made to give these orders on demand.
func TestOrderOfWatchListAndWrites(t *testing.T) {
	type rig struct {
		*follower[*corev1.Node, string]
		list func(listed *corev1.Node, meanwhile func())
	}
	for name, tc := range map[string]struct {
		then func(rig)
		want string
	}{
		"a write is seen at once":              {func(r rig) { r.mirror.Advance(node("u", "10")) }, "u@10"},
		"a late event does not undo a write":   {func(r rig) { r.mirror.Advance(node("u", "10")); _ = r.Update(node("u", "9")) }, "u@10"},
		"a late write does not undo an event":  {func(r rig) { _ = r.Update(node("u", "11")); r.mirror.Advance(node("u", "10")) }, "u@11"},
		"a late write does not revive a node":  {func(r rig) { _ = r.Delete(node("u", "11")); r.mirror.Advance(node("u", "10")) }, ""},
		"a late write spares a successor":      {func(r rig) { _ = r.Add(node("v", "7")); r.mirror.Advance(node("u", "10")) }, "v@7"},
		"a write during a list outlives it":    {func(r rig) { r.list(node("u", "6"), func() { r.mirror.Advance(node("u", "10")) }) }, "u@10"},
		"a list after a restore may go behind": {func(r rig) { r.mirror.Advance(node("u", "10")); r.list(node("u", "3"), func() {}) }, "u@3"},
	} {
		t.Run(name, func(t *testing.T) {
			source := &cache.ListWatch{}
			m := New(Config[*corev1.Node, string]{Source: source, Reduce: func(n *corev1.Node) *string { return new(string(n.UID) + "@" + n.ResourceVersion) }})
			r := rig{&follower[*corev1.Node, string]{mirror: m}, func(listed *corev1.Node, meanwhile func()) {
				source.ListWithContextFunc = func(context.Context, metav1.ListOptions) (runtime.Object, error) {
					meanwhile()
					return &corev1.NodeList{Items: []corev1.Node{*listed}}, nil
				}
				m.Fill(t.Context())
			}}
			r.list(node("u", "5"), func() {})
			tc.then(r)
			got := ""
			if value := m.Get("n"); value != nil {
				got = *value
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAWatchThatFailsIsFollowedByAList(t *testing.T) {
	for name, fail := range map[string]func() (watch.Interface, error){
		"no answer":          func() (watch.Interface, error) { return watch.NewEmptyWatch(), nil },
		"connection refused": func() (watch.Interface, error) { return nil, syscall.ECONNREFUSED },
	} {
		t.Run(name, func(t *testing.T) {
			var seen []string
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			New(Config[*corev1.Node, string]{
				Source: &cache.ListWatch{
					ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
						seen = append(seen, "list")
						return &corev1.NodeList{}, nil
					},
					WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
						if seen = append(seen, "watch"); len(seen) == 2 {
							return fail()
						}
						return watch.NewFake(), nil
					},
				},
				OnHealth: func(health error) { seen = append(seen, fmt.Sprint("healthy: ", health == nil)) },
				OnWatch:  stop,
			}).Run(ctx)
			if want := []string{"list", "watch", "healthy: false", "list", "watch", "healthy: true"}; !slices.Equal(seen, want) {
				t.Errorf("got %q, want %q", seen, want)
			}
		})
	}
}

func TestCatchUpTellsOfWhatItChanges(t *testing.T) {
	listed, changes := node("u", "5"), 0
	m := New(Config[*corev1.Node, string]{
		Source: &cache.ListWatch{ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &corev1.NodeList{Items: []corev1.Node{*listed}}, nil
		}},
		Reduce:   func(n *corev1.Node) *string { return &n.ResourceVersion },
		OnChange: func(string, *string, *string) { changes++ },
	})
	m.Fill(t.Context())
	listed = node("u", "6")
	if err := errors.Join(m.CatchUp(t.Context()), m.CatchUp(t.Context())); err != nil || changes != 2 {
		t.Errorf("got %d changes and %v, want one for the list and one for the newer version", changes, err)
	}
}
