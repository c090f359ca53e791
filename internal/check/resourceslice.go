package check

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

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) {
		return resourceSliceKind{spec: c.ResourceSlice}, c.ResourceSlice != nil
	})
}

// resourceSliceKind passes when a DRA driver publishes enough devices for the node.
type resourceSliceKind struct {
	noAgent
	spec *v1alpha1.ResourceSliceCheck
}

func (k resourceSliceKind) least() int { return int(ptr.Deref(k.spec.MinDevices, 1)) }

func (k resourceSliceKind) Wanted() string {
	if k.least() == 1 {
		return "at least 1 device of " + k.spec.Driver
	}
	return fmt.Sprintf("at least %d devices of %s", k.least(), k.spec.Driver)
}

func (k resourceSliceKind) NextStep(node string) Step {
	return Step{"Look at the kubelet plugin of " + k.spec.Driver + ":", PodsCommand("", node)}
}

func (k resourceSliceKind) bind(b *binder) evaluator {
	return resourceSliceEvaluator{k, need(b, sliceQuery{k.spec.Driver})}
}

type resourceSliceEvaluator struct {
	resourceSliceKind
	slices *index[resourceSlice]
}

func (e resourceSliceEvaluator) problem() *gate.Problem { return e.slices.problem() }

type resourceSlice struct {
	// pool is an index key that no node can have.
	pool       string
	generation int64
	// siblings is how many slices the generation has once it is complete.
	siblings int64
	owner    nodeOwner
	// devices has, for each device that belongs to one node, that node's name.
	devices []string
}

type sliceQuery struct{ driver string }

// request is never narrowed to one node, as a pool can span nodes.
func (q sliceQuery) request(s *Store) request {
	return request{
		client:   s.client.ResourceV1().RESTClient(),
		resource: resourcev1.SchemeGroupVersion.WithResource("resourceslices"),
		fields:   fields.Set{resourcev1.ResourceSliceSelectorDriver: q.driver},
	}
}

func (q sliceQuery) open(s *Store) *index[resourceSlice] {
	keys := func(slice *resourceSlice) []string { return append(slice.nodes(), slice.pool) }
	return newIndex(s, q, indexer[*resourcev1.ResourceSlice, resourceSlice]{reduceSlice, keys, func(f *index[resourceSlice], changed *resourceSlice) {
		concerned := []*resourceSlice{changed}
		// The pool's other slices are concerned when a generation begins, ends, or is just complete.
		if n := changed.published(f); n <= 1 || n >= changed.siblings-1 {
			concerned = append(concerned, f.get(changed.pool)...)
		}
		for _, slice := range concerned {
			for _, node := range slice.nodes() {
				s.nodeChanged(node)
			}
		}
	}})
}

func reduceSlice(source *resourcev1.ResourceSlice) *resourceSlice {
	pool := source.Spec.Pool
	slice := &resourceSlice{pool: "/" + pool.Name, generation: pool.Generation, siblings: pool.ResourceSliceCount, owner: nodeOwnerOf(source)}
	for _, device := range source.Spec.Devices {
		if node := ptr.Deref(device.NodeName, ptr.Deref(source.Spec.NodeName, "")); node != "" {
			slice.devices = append(slice.devices, node)
		}
	}
	slices.Sort(slice.devices)
	return slice
}

func (s *resourceSlice) nodes() []string { return slices.Compact(slices.Clone(s.devices)) }

// published counts the slices of this one's generation.
func (s *resourceSlice) published(f *index[resourceSlice]) (n int64) {
	for _, other := range f.get(s.pool) {
		if other.generation == s.generation {
			n++
		}
	}
	return n
}

// former says that a slice is of an earlier node of this name. It neither counts nor outdates the others.
func (s *resourceSlice) former(node *corev1.Node) bool {
	return s.owner.former(node) && (len(s.devices) == 0 || slices.Contains(s.devices, node.Name))
}

// newest returns a slice of the pool's highest generation, which is s unless that is outdated.
func (s *resourceSlice) newest(f *index[resourceSlice], node *corev1.Node) *resourceSlice {
	newest := s
	for _, other := range f.get(s.pool) {
		if other.generation > newest.generation && !other.former(node) {
			newest = other
		}
	}
	return newest
}

func (e resourceSliceEvaluator) observe(subject *gate.Subject) gate.Observation {
	if problem := e.problem(); problem != nil {
		return unknown(problem.Cause)
	}
	f, node := e.slices, subject.Node
	have, want, renewing := 0, e.least(), false
	for _, slice := range f.get(node.Name) {
		if slice.former(node) {
			continue
		}
		if newest := slice.newest(f, node); newest != slice {
			renewing = renewing || newest.published(f) < newest.siblings
			continue
		}
		for _, device := range slice.devices {
			if device == node.Name {
				have++
			}
		}
	}
	reason := fmt.Sprintf("%d of %d devices of %s", have, want, e.spec.Driver)
	switch {
	case have >= want:
		return gate.Observation{Outcome: gate.Pass, Reason: reason}
	case renewing:
		// A driver replaces a pool's slices one by one.
		return gate.Observation{Outcome: gate.Unknown, Reason: reason + " so far, as their pool is being published anew"}
	}
	return gate.Observation{Outcome: gate.Fail, Reason: reason}
}
