package testcluster

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// TestNamespace is where the shipped component lets the manager run tests.
const TestNamespace = "node-tests"

// AllowTests applies the shipped namespace, Role and PriorityClass for tests.
func (c *Cluster) AllowTests(ctx context.Context) error {
	const component = "config/components/node-tests/"
	return c.ApplyFiles(ctx, RepoPath(component+"namespace.yaml"), RepoPath(component+"role.yaml"),
		RepoPath(component+"priorityclass.yaml"))
}

// NewPodTemplate returns a template in the test namespace, with one container.
func NewPodTemplate(name string) *corev1.PodTemplate {
	return &corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: TestNamespace, Name: name},
		Template:   corev1.PodTemplateSpec{Spec: NewPod("", "", "", nil).Spec},
	}
}

// StartPod reports a pod's first container as running, as a kubelet would.
func (c *Cluster) StartPod(ctx context.Context, pod *corev1.Pod) error {
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	return c.SetPodStatus(ctx, pod, PodStatus(pod, corev1.PodRunning, state))
}

// EndPod reports that a pod's first container has exited, with a termination message.
func (c *Cluster) EndPod(ctx context.Context, pod *corev1.Pod, exitCode int32, message string) error {
	exit := &corev1.ContainerStateTerminated{ExitCode: exitCode, Message: message, Reason: "Completed"}
	phase := corev1.PodSucceeded
	if exitCode != 0 {
		phase, exit.Reason = corev1.PodFailed, "Error"
	}
	return c.SetPodStatus(ctx, pod, PodStatus(pod, phase, corev1.ContainerState{Terminated: exit}))
}

// PodStatus returns a status in which a pod's first container has the given state.
func PodStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
	first := pod.Spec.Containers[0]
	return corev1.PodStatus{
		Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: first.Name, Image: first.Image, State: state}},
	}
}

// SetPodStatus writes the fields that are set in a status to a pod.
func (c *Cluster) SetPodStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	encoded, err := json.Marshal(status)
	if err == nil {
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":%s}`, pod.UID, encoded)
		_, err = c.Clientset.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch,
			metav1.PatchOptions{}, "status")
	}
	if err != nil {
		return fmt.Errorf("set the status of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}
