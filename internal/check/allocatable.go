package check

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func init() {
	register(func(c v1alpha1.Check) (Kind, bool) { return allocatableKind{spec: c.Allocatable}, c.Allocatable != nil })
}

// allocatableKind passes when the node can allocate enough of a resource.
type allocatableKind struct {
	noAgent
	noProblem
	spec *v1alpha1.AllocatableCheck
}

// least returns a copy, as String caches its result in the quantity.
func (k allocatableKind) least() *resource.Quantity {
	if k.spec.Min == nil {
		return resource.NewQuantity(1, resource.DecimalSI)
	}
	return new(k.spec.Min.DeepCopy())
}

func (k allocatableKind) Wanted() string {
	return fmt.Sprintf("at least %s allocatable %s", k.least(), k.spec.Resource)
}

func (k allocatableKind) NextStep(node string) Step {
	advice := "Look at the device plugin or kubelet setting that provides " + k.spec.Resource + ":"
	return Step{advice, PodsCommand("", node)}
}

func (k allocatableKind) bind(*binder) evaluator { return k }

func (k allocatableKind) observe(subject *gate.Subject) gate.Observation {
	have, want := subject.Node.Status.Allocatable[corev1.ResourceName(k.spec.Resource)].DeepCopy(), k.least()
	reason := fmt.Sprintf("%s of %s %s", &have, want, k.spec.Resource)
	if have.Cmp(*want) < 0 {
		return failed(reason)
	}
	return passed(reason)
}
