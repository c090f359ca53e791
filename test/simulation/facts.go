package simulation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

const (
	driverName  = "gpu.example.com"
	gpuResource = "example.com/gpu"
)

// fact is something about a node that a rule can ask for.
type fact struct {
	name string
	// states are what it can be. The first passes.
	states  []string
	set     func(w world, node *corev1.Node, state string)
	require func(*generator, *v1alpha1.NodeReadinessRuleSpec)
}

var facts = []fact{
	conditionFact("Driver", "True", "False", "Unknown", "absent"),
	conditionFact("Deadlock", "False", "True", "absent"),
	agentFact(daemonSetNames[0]),
	agentFact(daemonSetNames[1]),
	checkFact("tier", []string{"gold", "bronze", "absent"}, setTier, func(g *generator) v1alpha1.Check {
		if g.chance(10) {
			return v1alpha1.Check{Expression: pick(g, model.InvalidExpression, model.HiddenField)}
		}
		return v1alpha1.Check{Expression: pick(g, model.GoldTier, model.GoldTierOrError)}
	}),
	checkFact("gpus", []string{"2", "1", "0"}, setGPUs, func(g *generator) v1alpha1.Check {
		least := resource.MustParse(pick(g, "1", "2"))
		return v1alpha1.Check{Allocatable: &v1alpha1.AllocatableCheck{Resource: gpuResource, Min: &least}}
	}),
	checkFact("csi", []string{"registered", "empty", "absent"}, setCSINode, func(*generator) v1alpha1.Check {
		return v1alpha1.Check{CSIDriver: &v1alpha1.CSIDriverCheck{Name: driverName}}
	}),
	checkFact("devices", sliceStates, setSlice, func(g *generator) v1alpha1.Check {
		least := pick[int32](g, 1, 2)
		return v1alpha1.Check{ResourceSlice: &v1alpha1.ResourceSliceCheck{Driver: driverName, MinDevices: &least}}
	}),
}

func (g *generator) chooseFacts() []fact {
	chosen := []fact{facts[0]}
	if g.Tests {
		return append(chosen, machineFact, pick(g, facts[1:]...))
	}
	if g.chance(30) {
		return append(chosen, facts[2:4]...) // A daemonSets check reads both agents.
	}
	for _, i := range g.Perm(len(facts) - 1)[:1+g.IntN(3)] {
		chosen = append(chosen, facts[1+i])
	}
	return chosen
}

func conditionFact(name string, states ...string) fact {
	set := func(w world, node *corev1.Node, state string) {
		w.editNode(node.Name, func(node *corev1.Node) { setCondition(node, name, state) })
	}
	return fact{name, states, set, func(g *generator, spec *v1alpha1.NodeReadinessRuleSpec) {
		want := v1alpha1.ConditionRequirement{Type: name, RequiredStatus: corev1.ConditionStatus(states[0])}
		if spec.EnforcementMode == v1alpha1.EnforcementModeContinuous && g.chance(30) {
			want.DefaultStatus = pick(g, corev1.ConditionTrue, corev1.ConditionFalse)
		}
		if g.Heartbeats && g.chance(60) {
			want.MaxHeartbeatAge = &metav1.Duration{Duration: 2*heartbeatInterval + 5*time.Second}
		}
		spec.Conditions = append(spec.Conditions, want)
	}}
}

func setCondition(node *corev1.Node, name, state string) {
	condition := corev1.NodeCondition{
		Type: corev1.NodeConditionType(name), Status: corev1.ConditionStatus(state),
		LastTransitionTime: apiserver.Now(),
	}
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == condition.Type })
	switch {
	case i < 0 && state != "absent":
		node.Status.Conditions = append(node.Status.Conditions, condition)
	case i >= 0 && state == "absent":
		node.Status.Conditions = slices.Delete(node.Status.Conditions, i, i+1)
	case i >= 0 && node.Status.Conditions[i].Status != condition.Status:
		node.Status.Conditions[i] = condition
	}
	beat(node)
}

func checkFact(
	name string, states []string, set func(world, *corev1.Node, string), check func(*generator) v1alpha1.Check,
) fact {
	return fact{name, states, set, func(g *generator, spec *v1alpha1.NodeReadinessRuleSpec) {
		spec.Checks = append(spec.Checks, check(g))
		spec.Checks[len(spec.Checks)-1].Name = name
	}}
}

func setTier(w world, node *corev1.Node, state string) {
	w.editNode(node.Name, func(node *corev1.Node) { setOrDelete(&node.Labels, "tier", state) })
}

func setGPUs(w world, node *corev1.Node, state string) {
	w.editNode(node.Name, func(node *corev1.Node) {
		node.Status.Allocatable = corev1.ResourceList{gpuResource: resource.MustParse(state)}
	})
}

// ownedBy names an object after its node.
func ownedBy(node *corev1.Node) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            node.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}
}

func setCSINode(w world, node *corev1.Node, state string) {
	csi := &storagev1.CSINode{ObjectMeta: ownedBy(node)}
	switch state {
	case "absent":
		w.remove(apiserver.CSINodes, node.Name)
		return
	case "registered":
		csi.Spec.Drivers = []storagev1.CSINodeDriver{{Name: driverName}}
	}
	w.Put(apiserver.CSINodes, csi)
}

var sliceStates = []string{"two", "one", "two, one of them tainted", "half published", "absent"}

func setSlice(w world, node *corev1.Node, state string) {
	slice := &resourcev1.ResourceSlice{ObjectMeta: ownedBy(node), Spec: resourcev1.ResourceSliceSpec{
		Driver: driverName, NodeName: &node.Name, Devices: []resourcev1.Device{{Name: "gpu-0"}, {Name: "gpu-1"}},
		Pool: resourcev1.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
	}}
	switch state {
	case "absent":
		w.remove(apiserver.ResourceSlices, node.Name)
		return
	case "one":
		slice.Spec.Devices = slice.Spec.Devices[:1]
	case "two, one of them tainted":
		slice.Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: "lost", Effect: "NoSchedule"}}
	case "half published":
		slice.Spec.Pool.ResourceSliceCount = 2
	}
	w.Put(apiserver.ResourceSlices, slice)
}
