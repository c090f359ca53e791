package task

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// NewPod returns a test task's pod.
func NewPod(t *Task, from *corev1.PodTemplateSpec, tolerations []corev1.Toleration) *corev1.Pod {
	template := from.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: t.Spec.Test.Namespace, Name: t.Name, Labels: template.Labels, Annotations: template.Annotations,
		// As the controller, so that no ReplicaSet adopts the pod, and no autoscaler looks for another node for it.
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Node", Name: t.Spec.Node, UID: t.Spec.NodeUID, Controller: new(true)},
		},
	}}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, tolerations)
	var names []string
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
			names = append(names, containers[i].Name)
		}
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.TestRuleLabel, string(t.Spec.RuleUID))
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.TestCheckLabel, t.Spec.Check)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.TestTaskAnnotation, string(t.UID))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.TestContainersAnnotation, strings.Join(names, ","))
	pinToNode(&pod.Spec, t.Spec.Node)
	return pod
}

// pinToNode leaves the binding to the scheduler, which alone allocates DRA claims. Terms are alternatives, so
// each one must name the node.
func pinToNode(spec *corev1.PodSpec, node string) {
	spec.NodeName = ""
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
}
