package simulation

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// tickInterval is how often the scheduler, the kubelets and Karpenter each take one step. They keep no state, so a
// restore needs nothing of them.
const tickInterval = 700 * time.Millisecond

// kindAnnotation says whether Karpenter owns a node, or whether there are pods that want to run on it.
const (
	kindAnnotation   = "example.com/kind"
	ownedByKarpenter = "owned by Karpenter"
	inDemand         = "in demand"
)

func (w world) tick() {
	for _, object := range w.List(apiserver.Pods) {
		pod := object.(*corev1.Pod)
		switch pod.Namespace {
		case model.TestNamespace:
			w.runTestPod(pod)
		case workNamespace:
			w.runWork(pod)
		}
	}
	for _, object := range w.List(apiserver.Nodes) {
		switch node := object.(*corev1.Node); node.Annotations[kindAnnotation] {
		case inDemand:
			w.placeWork(node, workKinds[0], 0)
		case ownedByKarpenter:
			if w.Get(apiserver.NodeClaims, node.OwnerReferences[0].Name) == nil {
				w.replace(node)
			}
		}
	}
}

// collectInterval leaves time for a new node to meet the evaluation of its predecessor.
const collectInterval = 5 * time.Second

// collectEvaluations is the garbage collector.
func (w world) collectEvaluations() {
	for _, evaluation := range w.List(apiserver.Evaluations) {
		if node := w.node(evaluation.GetName()); node == nil || !metav1.IsControlledBy(evaluation, node) {
			w.Delete(apiserver.Evaluations, evaluation.GetName())
		}
	}
}

// takes is the scheduler.
func takes(node *corev1.Node, pod *corev1.PodSpec) bool {
	cordon := &corev1.Node{}
	setTaint(cordon, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: "NoSchedule"}, node.Spec.Unschedulable)
	return node.DeletionTimestamp == nil && model.Admits(node, pod) && model.Admits(cordon, pod)
}

func unreachable(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnreachable })
}

// register creates a node, in place of any that has its name. What the former one left stays, for a while.
func (w world) register(node *corev1.Node) {
	w.remove(apiserver.Nodes, node.Name)
	if node.Annotations[kindAnnotation] == ownedByKarpenter {
		claim := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
		w.remove(apiserver.NodeClaims, claim.Name)
		w.Put(apiserver.NodeClaims, claim)
		node.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: claim.Name, UID: claim.UID},
		}
	}
	w.Put(apiserver.Nodes, node)
}

// replace starts a good machine from the same image, which may have the same fault. Only the budget ends that.
func (w world) replace(old *corev1.Node) {
	node := old.DeepCopy()
	node.DeletionTimestamp, node.Finalizers = nil, nil
	node.Annotations = map[string]string{kindAnnotation: ownedByKarpenter, model.MachineAnnotation: model.GoodMachine}
	delete(node.Labels, v1alpha1.OverdueLabel)
	setCondition(node, v1alpha1.NodeConditionReplacementRequested, "absent")
	w.register(node)
}

// replaceActions are for scenarios with replacements.
var replaceActions = []action{
	{15, (*generator).rejoin},
	{4, (*generator).veto},
	{3, (*generator).editBudget},
}

func (g *generator) veto() step {
	key := pick(g, slices.Concat(model.VetoAnnotations, model.VetoLabels)...)
	if g.chance(40) {
		key = "none"
	}
	return nodeChange(g.node(), func(node *corev1.Node) {
		set := func(marks *map[string]string, keys []string) {
			for _, each := range keys {
				setOrDelete(marks, each, map[bool]string{true: "true", false: "absent"}[each == key])
			}
		}
		set(&node.Annotations, model.VetoAnnotations)
		set(&node.Labels, model.VetoLabels)
	}, "has the veto %s", key)
}

func (g *generator) editBudget() step {
	limit := 1 + g.Int32N(6)
	return ruleChange(g.rule(), func(rule *v1alpha1.NodeReadinessRule) {
		if deadline := rule.Spec.Deadline; deadline != nil && deadline.MaxReplacements != nil {
			deadline.MaxReplacements = &limit
		}
	}, fmt.Sprint("gets maxReplacements ", limit))
}
