package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

type csiNode struct {
	node    string
	owner   nodeOwner
	drivers []string
}

func (s *Store) csiNodeFeed(struct{}) *feed[csiNode] {
	q := query{s.client.StorageV1().RESTClient(), storagev1.SchemeGroupVersion.WithResource("csinodes"), "", "", s.scoped("metadata.name", fields.Set{})}
	return newFeed(s, q, reduceCSINode, func(c *csiNode) []string { return []string{c.node} }, func(_ *feed[csiNode], c *csiNode) { s.nodeChanged(c.node) })
}

func reduceCSINode(source *storagev1.CSINode) *csiNode {
	c := &csiNode{node: source.Name, owner: nodeOwnerOf(source)}
	for _, driver := range source.Spec.Drivers {
		c.drivers = append(c.drivers, driver.Name)
	}
	return c
}

func observeCSIDriver(f *feed[csiNode], check *v1alpha1.CSIDriverCheck, node *corev1.Node) gate.Observation {
	for _, c := range f.get(node.Name) {
		if !c.owner.former(node) && slices.Contains(c.drivers, check.Name) {
			return gate.Observation{Outcome: gate.Pass, Reason: "CSI driver " + check.Name + " is registered"}
		}
	}
	return gate.Observation{Outcome: gate.Fail, Reason: "CSI driver " + check.Name + " has not registered on the node"}
}
