package facts

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

type resourceSlice struct {
	// pool is an index key that no node can have.
	pool       string
	generation int64
	owner      nodeOwner
	// devices has, for each device that belongs to one node, that node's name.
	devices []string
}

func (s *Store) sliceFeed(driver string) *feed[resourceSlice] {
	// A pool can span nodes, so this query is never narrowed to one.
	q := query{s.client.ResourceV1().RESTClient(), resourcev1.SchemeGroupVersion.WithResource("resourceslices"), "", "",
		fields.Set{resourcev1.ResourceSliceSelectorDriver: driver}}
	keys := func(slice *resourceSlice) []string { return append(slice.nodes(), slice.pool) }
	return newFeed(s, q, reduceSlice, keys, func(f *feed[resourceSlice], changed *resourceSlice) {
		// A new generation outdates the pool's other slices.
		for _, slice := range append(slices.Clone(f.get(changed.pool)), changed) {
			for _, node := range slice.nodes() {
				s.nodeChanged(node)
			}
		}
	})
}

func reduceSlice(source *resourcev1.ResourceSlice) *resourceSlice {
	slice := &resourceSlice{pool: "/" + source.Spec.Pool.Name, generation: source.Spec.Pool.Generation, owner: nodeOwnerOf(source)}
	for _, device := range source.Spec.Devices {
		if node := ptr.Deref(device.NodeName, ptr.Deref(source.Spec.NodeName, "")); node != "" {
			slice.devices = append(slice.devices, node)
		}
	}
	slices.Sort(slice.devices)
	return slice
}

func (s *resourceSlice) nodes() []string { return slices.Compact(slices.Clone(s.devices)) }

func observeSlices(f *feed[resourceSlice], check *v1alpha1.ResourceSliceCheck, node *corev1.Node) gate.Observation {
	have, want := int32(0), ptr.Deref(check.MinDevices, 1)
	// A slice of a former node of this name neither counts nor outdates the others.
	former := func(s *resourceSlice) bool {
		return s.owner.former(node) && (len(s.devices) == 0 || slices.Contains(s.devices, node.Name))
	}
	for _, slice := range f.get(node.Name) {
		outdated := slices.ContainsFunc(f.get(slice.pool), func(other *resourceSlice) bool { return other.generation > slice.generation && !former(other) })
		if outdated || former(slice) {
			continue
		}
		for _, device := range slice.devices {
			if device == node.Name {
				have++
			}
		}
	}
	seen := gate.Observation{Outcome: gate.Pass, Reason: fmt.Sprintf("%d of %d devices of %s", have, want, check.Driver)}
	if have < want {
		seen.Outcome = gate.Fail
	}
	return seen
}
