package node

import (
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/nodewrite"
)

// overflow is those of our annotations that a node has no room for. The gate is shown the node with them, so the
// rules work as on any other node, and they are written once they fit. A restart loses them, and the taints are
// then adopted.
type overflow map[string]*string

// over returns the node as the gate is to see it.
func (o overflow) over(stored *corev1.Node) *corev1.Node {
	if len(o) == 0 {
		return stored
	}
	return (&gate.Plan{Taints: stored.Spec.Taints, Annotations: o}).Apply(stored)
}

// patch returns the plan for the node as it is stored.
func (d *decision) patch() *gate.Plan {
	plan := d.Plan
	if len(d.overflow) > 0 {
		plan.Annotations = maps.Clone(d.overflow)
		maps.Copy(plan.Annotations, d.Annotations)
	}
	return &plan
}

// Writes says whether the node must be changed, as the plan wants or as there is room again.
func (d *decision) Writes() bool {
	if len(d.overflow) == 0 || d.Plan.Writes() {
		return d.Plan.Writes()
	}
	fit, _ := nodewrite.Split(d.stored.Annotations, d.overflow)
	return len(fit) > 0
}

// keepOverflow follows a write that was stored.
func (p *pass) keepOverflow(d *decision, stored *corev1.Node) {
	p.work.overflow = nil
	if _, left := nodewrite.Split(stored.Annotations, d.patch().Annotations); len(left) > 0 {
		p.work.overflow = left
	}
}

// reportOverflow gives the node's rules a problem.
func (p *pass) reportOverflow(d *decision) {
	for i := 0; len(p.work.overflow) > 0 && i < len(d.Verdicts); i++ {
		d.Verdicts[i].Problem = &gate.Problem{
			Reason: v1alpha1.ReasonAnnotationsFull,
			Cause: "the annotations of " + p.name + " are too near their limit of 256 KiB for the controller's own, " +
				"so what it knows of the node is lost when it restarts",
			Fix: "remove or shorten a large annotation",
		}
	}
}
