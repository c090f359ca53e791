package mirror

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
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
