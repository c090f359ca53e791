package simulation

import (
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
		switch node := w.node(pod.Spec.NodeName); {
		case pod.Namespace == testNamespace:
			w.runTestPod(pod)
		case pod.Namespace == model.WorkloadNamespace && (node == nil || pod.Name != string(node.UID)):
			w.Delete(apiserver.Pods, apiserver.Key(pod.Namespace, pod.Name))
		}
	}
	for _, object := range w.List(apiserver.Nodes) {
		switch node := object.(*corev1.Node); node.Annotations[kindAnnotation] {
		case inDemand:
			w.placeWorkload(node)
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

func takes(node *corev1.Node, pod *corev1.PodSpec) bool {
	return !node.Spec.Unschedulable && node.DeletionTimestamp == nil && model.Admits(node, pod)
}

func (w world) placeWorkload(node *corev1.Node) {
	placed := w.Get(apiserver.Pods, apiserver.Key(model.WorkloadNamespace, string(node.UID))) != nil
	if spec := (corev1.PodSpec{NodeName: node.Name}); !placed && takes(node, &spec) {
		meta := metav1.ObjectMeta{Namespace: model.WorkloadNamespace, Name: string(node.UID)}
		w.Put(apiserver.Pods, &corev1.Pod{ObjectMeta: meta, Spec: spec})
	}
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

// replace starts a machine from the same image, which has the same fault. Only the budget ends that.
func (w world) replace(old *corev1.Node) {
	node := old.DeepCopy()
	node.DeletionTimestamp, node.Finalizers = nil, nil
	node.Annotations = map[string]string{
		kindAnnotation: ownedByKarpenter, testAnnotation: old.Annotations[testAnnotation],
	}
	delete(node.Labels, v1alpha1.OverdueLabel)
	setCondition(node, v1alpha1.NodeConditionReplacementRequested, "absent")
	w.register(node)
}
