package simulation

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

const (
	workNamespace = "work"
	// machineLabel on a pod has the UID of the node that it runs on.
	machineLabel = "example.com/machine"
)

// workKind is a pod that people run.
type workKind struct {
	name, owner string
	spec        corev1.PodSpec
}

var (
	oneGPU = []corev1.Container{{
		Name:      "train",
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{gpuResource: resource.MustParse("1")}},
	}}
	workKinds = []workKind{
		{"web-server", "ReplicaSet", corev1.PodSpec{}},
		{"tolerant-web-server", "ReplicaSet", corev1.PodSpec{Tolerations: tolerateAll}},
		{"tolerant-gpu-server", "ReplicaSet", corev1.PodSpec{Tolerations: tolerateAll, Containers: oneGPU}},
		{"tolerant-job", "Job", corev1.PodSpec{Tolerations: tolerateAll}},
		{"gpu-job", "Job", corev1.PodSpec{Containers: oneGPU}},
		{"tolerant-job-with-a-claim", "Job", corev1.PodSpec{
			Tolerations: tolerateAll, ResourceClaims: []corev1.PodResourceClaim{{Name: "gpu"}},
		}},
	}
)

func (g *generator) startWork() step {
	name, kind, length := g.node(), pick(g, workKinds...), g.seconds(3, 20, 0)
	return change(func(w world) {
		if node := w.node(name); node != nil {
			w.placeWork(node, kind, length)
		}
	}, "%s: a %s wants to run there, for %s or for good", name, kind.name, length)
}

func (g *generator) drain() step {
	name := g.node()
	return change(func(w world) {
		for _, pod := range w.List(apiserver.Pods) {
			if pod.GetNamespace() == workNamespace && pod.(*corev1.Pod).Spec.NodeName == name {
				w.Delete(apiserver.Pods, apiserver.Key(workNamespace, pod.GetName()))
			}
		}
	}, "%s is drained", name)
}

// placeWork starts a pod if the node takes it. With no length it never ends.
func (w world) placeWork(node *corev1.Node, kind workKind, length time.Duration) {
	name := kind.name + "-" + node.Name
	if w.Get(apiserver.Pods, apiserver.Key(workNamespace, name)) != nil || !takes(node, &kind.spec) {
		return
	}
	pod := &corev1.Pod{Spec: kind.spec, Status: corev1.PodStatus{Phase: corev1.PodRunning}, ObjectMeta: metav1.ObjectMeta{
		Namespace: workNamespace, Name: name, Labels: map[string]string{machineLabel: string(node.UID)},
		OwnerReferences: []metav1.OwnerReference{{Kind: kind.owner, Name: kind.name, Controller: new(true)}},
	}}
	pod.Spec.NodeName = node.Name
	if kind.owner == "ReplicaSet" {
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "1"
	}
	if length > 0 {
		pod.Spec.ActiveDeadlineSeconds = new(int64(length.Seconds()))
	}
	w.Put(apiserver.Pods, pod)
}

// runWork ends a pod whose time is up, and removes one that is evicted or whose machine is gone.
func (w world) runWork(pod *corev1.Pod) {
	key, node := apiserver.Key(workNamespace, pod.Name), w.node(pod.Spec.NodeName)
	if node == nil || pod.Labels[machineLabel] != string(node.UID) || evicts(node, pod) {
		w.Delete(apiserver.Pods, key)
		return
	}
	length, age := pod.Spec.ActiveDeadlineSeconds, time.Since(pod.CreationTimestamp.Time)
	if length != nil && pod.Status.Phase == corev1.PodRunning && age.Seconds() >= float64(*length) {
		edit(w, apiserver.Pods, key, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	}
}

func evicts(node *corev1.Node, pod *corev1.Pod) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute &&
			!model.Admits(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}, &pod.Spec)
	})
}
