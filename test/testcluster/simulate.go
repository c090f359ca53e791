package testcluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// This file stands in for kubelets and the DaemonSet controller: it writes what they would.

// NewNode returns a Ready node with room for pods, as a kubelet would register it.
func NewNode(name string, labels map[string]string, taints ...corev1.Taint) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods: resource.MustParse("110"),
	}
	all := map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}
	maps.Copy(all, labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all},
		Spec:       corev1.NodeSpec{Taints: taints},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room.DeepCopy(),
			Conditions: []corev1.NodeCondition{Condition(string(corev1.NodeReady), corev1.ConditionTrue)},
		},
	}
}

// Condition returns a node condition that has just been reported.
func Condition(conditionType string, status corev1.ConditionStatus) corev1.NodeCondition {
	now := metav1.Now()
	return corev1.NodeCondition{
		Type: corev1.NodeConditionType(conditionType), Status: status,
		LastHeartbeatTime: now, LastTransitionTime: now,
	}
}

// SetConditions writes conditions to a node, and leaves its others alone.
func (c *Cluster) SetConditions(ctx context.Context, node string, conditions ...corev1.NodeCondition) error {
	list, err := json.Marshal(conditions)
	if err == nil {
		_, err = c.Clientset.CoreV1().Nodes().PatchStatus(ctx, node,
			fmt.Appendf(nil, `{"status":{"conditions":%s}}`, list))
	}
	if err != nil {
		return fmt.Errorf("set conditions of node %s: %w", node, err)
	}
	return nil
}

// NewPod returns a pod with one container. An empty node leaves it to the scheduler.
func NewPod(namespace, name, node string, labels map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels},
		Spec: corev1.PodSpec{
			NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "example.com/app:1"}},
		},
	}
}

// NewDaemonSet returns a DaemonSet whose pods have the label app=name.
func NewDaemonSet(namespace, name string, tolerations ...corev1.Toleration) *appsv1.DaemonSet {
	labels := map[string]string{"app": name}
	spec := NewPod(namespace, name, "", nil).Spec
	spec.Tolerations = tolerations
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

// NewDaemonPod returns the pod that a stored DaemonSet would run on a node.
func NewDaemonPod(daemonSet *appsv1.DaemonSet, node string) *corev1.Pod {
	pod := NewPod(daemonSet.Namespace, daemonSet.Name+"-"+node, node, maps.Clone(daemonSet.Spec.Template.Labels))
	pod.Spec.Tolerations = daemonSet.Spec.Template.Spec.Tolerations
	pod.OwnerReferences = []metav1.OwnerReference{
		*metav1.NewControllerRef(daemonSet, appsv1.SchemeGroupVersion.WithKind("DaemonSet")),
	}
	return pod
}

// SetPodReady reports a pod as running, and as Ready or not.
func (c *Cluster) SetPodReady(ctx context.Context, namespace, name string, ready corev1.ConditionStatus) error {
	patch := fmt.Appendf(nil, `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":%q}]}}`, ready)
	_, err := c.Clientset.CoreV1().Pods(namespace).Patch(ctx, name,
		types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("set readiness of pod %s/%s: %w", namespace, name, err)
	}
	return nil
}
