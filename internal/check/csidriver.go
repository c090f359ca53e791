package check

import (
	"slices"

	storagev1 "k8s.io/api/storage/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return csiDriverKind{spec: c.CSIDriver}, c.CSIDriver != nil })
}

// csiDriverKind passes when the node's CSINode lists a driver.
type csiDriverKind struct {
	noAgent
	spec *v1alpha1.CSIDriverCheck
}

func (k csiDriverKind) Wanted() string { return "CSI driver " + k.spec.Name + " in the node's CSINode" }

func (k csiDriverKind) NextStep(node string) Step {
	return Step{"Look at the node plugin of " + k.spec.Name + ", and at its registrar:", PodsCommand("", node)}
}

func (k csiDriverKind) bind(b *binder) evaluator {
	return csiDriverEvaluator{k.spec.Name, need(b, csiNodeQuery{})}
}

type csiDriverEvaluator struct {
	driver   string
	csiNodes *index[csiNode]
}

func (e csiDriverEvaluator) problem() *gate.Problem { return e.csiNodes.problem() }

func (e csiDriverEvaluator) observe(subject *gate.Subject) gate.Observation {
	if problem := e.problem(); problem != nil {
		return unknown(problem.Cause)
	}
	for _, c := range e.csiNodes.get(subject.Node.Name) {
		if !c.owner.former(subject.Node) && slices.Contains(c.drivers, e.driver) {
			return passed("CSI driver " + e.driver + " is registered")
		}
	}
	return failed("CSI driver " + e.driver + " has not registered on the node")
}

type csiNode struct {
	node    string
	owner   nodeOwner
	drivers []string
}

type csiNodeQuery struct{}

func (csiNodeQuery) request(s *Store) request {
	return request{
		client:   s.client.StorageV1().RESTClient(),
		resource: storagev1.SchemeGroupVersion.WithResource("csinodes"),
		fields:   s.onNode("metadata.name"),
	}
}

func (q csiNodeQuery) open(s *Store) *index[csiNode] {
	return newIndex(s, q, indexer[*storagev1.CSINode, csiNode]{
		reduce:  reduceCSINode,
		keys:    func(c *csiNode) []string { return []string{c.node} },
		changed: func(_ *index[csiNode], c *csiNode) { s.nodeChanged(c.node) },
	})
}

func reduceCSINode(source *storagev1.CSINode) *csiNode {
	c := &csiNode{node: source.Name, owner: nodeOwnerOf(source)}
	for _, driver := range source.Spec.Drivers {
		c.drivers = append(c.drivers, driver.Name)
	}
	return c
}
