package task

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// NewPod returns a test task's pod.
func NewPod(t *Task, from *corev1.PodTemplateSpec, tolerations []corev1.Toleration) *corev1.Pod {
	template := from.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: t.Spec.Test.Namespace, Name: PodOf(t).Name, Labels: template.Labels, Annotations: template.Annotations,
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

// PodFor returns the pod of one of a task's ranks.
func PodFor(ranks []Situation, rank int) *corev1.Pod {
	t := ranks[rank].Task
	need := ranks[rank].Node.TestOf(t)
	pod := NewPod(t, need.Template, need.Tolerations)
	if t.Spec.Test.Untainted {
		makeWay(pod, need.Spec.TimeoutOrDefault())
	}
	if t.Spec.Partner == "" {
		return pod
	}
	master := corev1.EnvVar{Name: "MASTER_ADDR"}
	if rank == 0 {
		master.ValueFrom = &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}
	} else {
		master.Value = ranks[0].Pod.IP
	}
	setEnv(&pod.Spec, master, corev1.EnvVar{Name: "RANK", Value: strconv.Itoa(rank)},
		corev1.EnvVar{Name: "WORLD_SIZE", Value: "2"}, corev1.EnvVar{Name: "PEER_NODE", Value: t.Spec.Partner})
	return pod
}

// makeWay has any work preempt the pod, and lets it keep no autoscaler from removing its node. It ends by itself if
// the controller is down. That deadline includes the pull of its image, and the wait for a partner.
func makeWay(pod *corev1.Pod, timeout time.Duration) {
	pod.Spec.PriorityClassName = v1alpha1.RetestPriorityClass
	pod.Spec.Priority = nil
	pod.Spec.PreemptionPolicy = nil
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	deadline := min(int64(2*timeout.Seconds()+time.Minute.Seconds()), math.MaxInt32)
	pod.Spec.ActiveDeadlineSeconds = new(min(deadline, ptr.Deref(pod.Spec.ActiveDeadlineSeconds, deadline)))
	delete(pod.Annotations, "karpenter.sh/do-not-disrupt")
	pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true"
}

// setEnv puts the variables first, so that the template's own can refer to them.
func setEnv(spec *corev1.PodSpec, variables ...corev1.EnvVar) {
	ours := func(theirs corev1.EnvVar) bool {
		return slices.ContainsFunc(variables, func(v corev1.EnvVar) bool { return v.Name == theirs.Name })
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			containers[i].Env = slices.Concat(variables, slices.DeleteFunc(containers[i].Env, ours))
		}
	}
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
