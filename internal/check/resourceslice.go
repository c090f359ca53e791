package check

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) {
		return resourceSliceKind{spec: c.ResourceSlice}, c.ResourceSlice != nil
	})
}

// resourceSliceKind passes when the scheduler could allocate enough of a DRA driver's devices on the node.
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
	return resourceSliceEvaluator{k, need(b, sliceQuery{k.spec.Driver}), need(b, taintRuleQuery{})}
}

type resourceSliceEvaluator struct {
	resourceSliceKind
	slices     *index[resourceSlice]
	taintRules *index[taintRule]
}

func (e resourceSliceEvaluator) problem() *gate.Problem {
	_, problem := readTaintRules(e.taintRules)
	return cmp.Or(e.slices.problem(), problem)
}

func (e resourceSliceEvaluator) observe(subject *gate.Subject) gate.Observation {
	rules, problem := readTaintRules(e.taintRules)
	if problem := cmp.Or(e.slices.problem(), problem); problem != nil {
		return unknown(problem.Cause)
	}
	found := e.count(subject.Node, rules)
	reason := fmt.Sprintf("%d of %d devices of %s", found.usable, e.least(), e.spec.Driver)
	if found.tainted > 0 {
		reason += fmt.Sprintf(", not counting %d tainted", found.tainted)
	}
	seen := gate.Observation{Outcome: gate.Unknown, Reason: reason, Pools: len(found.pools)}
	switch {
	case found.usable >= e.least():
		seen.Outcome = gate.Pass
	case found.incomplete:
		// A driver replaces a pool's slices one by one.
		seen.Reason += " so far, because the driver is publishing their pool again"
	case found.usable+found.perhapsTainted >= e.least():
		seen.Reason += fmt.Sprintf(", and %d that DeviceTaintRule %s may taint by class or CEL",
			found.perhapsTainted, found.narrowedRule)
	case len(found.pools) == 0:
		seen.Outcome = gate.Fail
		seen.Excuse = gate.ExcuseSlicesGone
	default:
		seen.Outcome = gate.Fail
	}
	return seen
}

// deviceCount sorts one node's devices of one driver.
type deviceCount struct {
	usable, tainted, perhapsTainted int
	// narrowedRule names a DeviceTaintRule behind perhapsTainted.
	narrowedRule string
	// incomplete says that one of the node's pools lacks slices. Its devices are not counted.
	incomplete bool
	// pools are those with a slice that names the node.
	pools []string
}

func (e resourceSliceEvaluator) count(node *corev1.Node, rules []*taintRule) deviceCount {
	var found deviceCount
	for _, slice := range e.slices.get(node.Name) {
		if slice.former(node) {
			continue
		}
		if !slices.Contains(found.pools, slice.pool) {
			found.pools = append(found.pools, slice.pool)
		}
		generation, complete := slice.newest(e.slices.get(slice.poolKey()), node)
		found.incomplete = found.incomplete || !complete
		if !complete || slice.generation != generation {
			continue
		}
		for _, d := range slice.devices {
			if d.node == node.Name {
				found.add(d, rules, func(r *taintRule) bool { return r.matches(e.spec.Driver, slice.pool, d.name) })
			}
		}
	}
	return found
}

func (c *deviceCount) add(d device, rules []*taintRule, matches func(*taintRule) bool) {
	tainted, narrowed := d.tainted, ""
	for _, rule := range rules {
		switch {
		case !matches(rule):
		case rule.narrowed:
			narrowed = max(narrowed, rule.name)
		default:
			tainted = true
		}
	}
	switch {
	case tainted:
		c.tainted++
	case narrowed != "":
		c.perhapsTainted++
		c.narrowedRule = max(c.narrowedRule, narrowed)
	default:
		c.usable++
	}
}

type resourceSlice struct {
	pool       string
	generation int64
	// siblings is how many slices the generation has once it is complete.
	siblings int64
	owner    nodeOwner
	// nodes are those that the slice or its devices name.
	nodes   []string
	devices []device
}

// device belongs to one node.
type device struct {
	name, node string
	// tainted says that the slice itself keeps the scheduler from it.
	tainted bool
}

// poolKey is an index key that no node can have.
func (s *resourceSlice) poolKey() string { return "/" + s.pool }

// former says that a slice is of an earlier node of this name. It neither counts nor outdates the others.
func (s *resourceSlice) former(node *corev1.Node) bool {
	return s.owner.former(node) && (len(s.nodes) == 0 || slices.Contains(s.nodes, node.Name))
}

// newest returns the highest generation of the slice's pool, and whether all its slices are there.
func (s *resourceSlice) newest(pool []*resourceSlice, node *corev1.Node) (generation int64, complete bool) {
	newest, published := s, int64(0)
	for _, other := range pool {
		switch {
		case other.former(node):
		case other.generation > newest.generation:
			newest, published = other, 1
		case other.generation == newest.generation:
			published++
		}
	}
	return newest.generation, published == newest.siblings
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
	return newIndex(s, q, indexer[*resourcev1.ResourceSlice, resourceSlice]{
		reduce: reduceSlice,
		keys:   func(slice *resourceSlice) []string { return append([]string{slice.poolKey()}, slice.nodes...) },
		changed: func(all *index[resourceSlice], slice *resourceSlice) {
			for _, node := range slice.concerned(all.get(slice.poolKey())) {
				s.nodeChanged(node)
			}
		},
	})
}

// concerned returns the nodes that a change of the slice concerns. That is the whole
// pool's when a generation begins or ends, or is about as complete as it should be.
func (s *resourceSlice) concerned(pool []*resourceSlice) []string {
	var published int64
	for _, other := range pool {
		if other.generation == s.generation {
			published++
		}
	}
	nodes := slices.Clone(s.nodes)
	if published <= 1 || published >= s.siblings-1 {
		for _, other := range pool {
			nodes = append(nodes, other.nodes...)
		}
	}
	return nodes
}

func reduceSlice(source *resourcev1.ResourceSlice) *resourceSlice {
	pool, sliceNode := source.Spec.Pool, ptr.Deref(source.Spec.NodeName, "")
	slice := &resourceSlice{
		pool: pool.Name, generation: pool.Generation, siblings: pool.ResourceSliceCount, owner: nodeOwnerOf(source),
	}
	nodes := sets.New(sliceNode)
	for _, d := range source.Spec.Devices {
		if node := ptr.Deref(d.NodeName, sliceNode); node != "" {
			tainted := slices.ContainsFunc(d.Taints, func(t resourcev1.DeviceTaint) bool { return blocks(t.Effect) })
			slice.devices = append(slice.devices, device{d.Name, node, tainted})
			nodes.Insert(node)
		}
	}
	slice.nodes = sets.List(nodes.Delete(""))
	return slice
}
