package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// AgentNamespace has the DaemonSets and their pods.
const AgentNamespace = "agents"

// busy passes if a node is not idle, by a waitFor of a rule.
func (v view) busy(n *node, r rule, waitFor v1alpha1.WaitFor) outcomes {
	return remember(v, question{"busy for " + string(waitFor), r, n}, func() (answers outcomes) {
		keepsBusy := func(pod *corev1.Pod) bool { return pod.Spec.NodeName == n.Name && isWork(pod, r, waitFor) }
		for _, pods := range states(v, apiserver.Pods, keepsBusy) {
			answers |= passIf(len(pods) > 0)
		}
		return answers
	})
}

func isWork(pod *corev1.Pod, r rule, waitFor v1alpha1.WaitFor) bool {
	var kind string
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind = owner.Kind
	}
	usesDevice := len(pod.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return len(c.Resources.Limits) > 0 })
	switch {
	case hasEnded(pod), kind == "DaemonSet", isTestPod(pod), waitFor == v1alpha1.WaitForNothing:
		return false
	case usesDevice || waitFor == v1alpha1.WaitForFreeDevices:
		return usesDevice
	}
	return kind != "ReplicaSet" || !r.taint().tolerated(&pod.Spec)
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
