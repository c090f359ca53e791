package task

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// HaltDeadline is the activeDeadlineSeconds that has the kubelet end a pod and leave its logs.
const HaltDeadline = 1

const detailLimit = 300

// deadlineExceeded is the reason of a pod that the kubelet ends at its activeDeadlineSeconds.
const deadlineExceeded = "DeadlineExceeded"

// PodState is what a test's pod says about its task.
type PodState int

// The states.
const (
	// PodWaiting is a pod whose time does not run: it waits for the scheduler, an image or an injected container.
	PodWaiting PodState = iota
	PodRunning
	PodSucceeded
	PodFailed
	// PodExpired is a pod that the kubelet ended at its activeDeadlineSeconds.
	PodExpired
	// PodUnstartable is a pod that the runtime could not start, or got no device. So it is with a broken GPU, and
	// with a mistyped command.
	PodUnstartable
	// PodAborted is a pod that did not get to run its test for any other reason.
	PodAborted
	// PodLost is a pod whose containers went down with the node.
	PodLost
	// PodRemoved is a pod that is evicted or deleted. How it ends proves nothing.
	PodRemoved
)

// Pod is what is kept of a test's pod.
type Pod struct {
	types.NamespacedName
	UID             types.UID
	ResourceVersion string
	// Node is the one that the pod is to test. Task is empty if the pod does not name one.
	Node, Check string
	Rule, Task  types.UID

	State PodState
	// Step counts the template's containers that have started.
	Step int
	// Took is for how long those that have ended ran, by the node's clock. Deadline is the activeDeadlineSeconds.
	Took, Deadline time.Duration
	// Detail says how the pod ended, or what keeps it from running. Unscheduled says that it is the scheduler's.
	Detail      string
	Unscheduled bool
	Output      string
	// Message is all that a pod which has succeeded wrote.
	Message string
	IP      string

	// Ended says that no container runs or will.
	Ended bool
	// GoneBy is set for a pod that is being deleted. Removable says that it waits for no kubelet.
	GoneBy    time.Time
	Removable bool
}

// Halted says that the kubelet has been told to end the pod.
func (p *Pod) Halted() bool { return p.Deadline == HaltDeadline*time.Second }

// Of says that the pod is a task's. One that names no task is taken over by the task of its name.
func (p *Pod) Of(t *Task) bool {
	return t.Spec.Test != nil && p.NamespacedName == PodOf(t) && (p.Task == t.UID || p.Task == "")
}

// PodOf names a test task's pod.
func PodOf(t *Task) types.NamespacedName {
	name := types.NamespacedName{Namespace: t.Spec.Test.Namespace, Name: t.Name}
	if SeenFromPartner(t) {
		name.Name += "-rank1"
	}
	return name
}

// ReadPod reduces a pod that NewPod made. It returns nil for any other.
func ReadPod(source *corev1.Pod) *Pod {
	owner := metav1.GetControllerOfNoCopy(source)
	if owner == nil || owner.APIVersion != "v1" || owner.Kind != "Node" || source.Labels[v1alpha1.TestRuleLabel] == "" {
		return nil
	}
	own := ownContainers(source)
	pod := &Pod{
		NamespacedName: types.NamespacedName{Namespace: source.Namespace, Name: source.Name},
		UID:            source.UID, ResourceVersion: source.ResourceVersion,
		Node: owner.Name, Check: source.Labels[v1alpha1.TestCheckLabel],
		Rule: types.UID(source.Labels[v1alpha1.TestRuleLabel]),
		Task: types.UID(source.Annotations[v1alpha1.TestTaskAnnotation]),
		Step: own.started(), Took: own.took(), Output: own.output(), IP: source.Status.PodIP,
		Deadline:  time.Duration(ptr.Deref(source.Spec.ActiveDeadlineSeconds, 0)) * time.Second,
		Ended:     podEnded(&source.Status, own),
		Removable: ptr.Equal(source.DeletionGracePeriodSeconds, new(int64(0))),
	}
	if source.DeletionTimestamp != nil {
		pod.GoneBy = source.DeletionTimestamp.Time
	}
	pod.State, pod.Detail = pod.read(source, own)
	pod.Detail = text.Plain(pod.Detail, detailLimit)
	if pod.State == PodSucceeded {
		pod.Message = own.messages()
	}
	return pod
}

// podEnded waits for the containers' times. A busy kubelet may first report a pod's expiry, and only then their end.
func podEnded(status *corev1.PodStatus, own containers) bool {
	if status.Reason == deadlineExceeded && slices.ContainsFunc(own.all(), isRunning) {
		return false
	}
	return status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed
}

func (p *Pod) read(source *corev1.Pod, own containers) (PodState, string) {
	status := &source.Status
	elsewhere := source.Spec.NodeName != p.Node && (source.Spec.NodeName != "" || status.Phase != corev1.PodPending && p.Step > 0)
	switch {
	case source.DeletionTimestamp != nil:
		return PodRemoved, "its pod was deleted"
	case elsewhere:
		return PodAborted, fmt.Sprintf("a scheduler or a webhook bound its pod to node %q", source.Spec.NodeName)
	case status.Reason == "Terminated": // The node shut down in good order.
		return PodLost, ""
	case evicted(source):
		disruption := podCondition(source, corev1.DisruptionTarget)
		return PodRemoved, "its pod was evicted: " + cmp.Or(statusText(status), disruption.Message, disruption.Reason)
	case status.Reason == deadlineExceeded && p.Ended: // A test that traps SIGTERM may exit with 0, and prove nothing.
		return PodExpired, blocked(source)
	case p.Ended || own.outlived() && status.Reason == "":
		return readEnd(source, own)
	case own.running():
		return PodRunning, ""
	}
	if scheduled := podCondition(source, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		p.Unscheduled = true
		return PodWaiting, "its pod cannot be scheduled: " + cmp.Or(scheduled.Message, scheduled.Reason)
	}
	return PodWaiting, blocked(source)
}

// readEnd blames the node only for a container of the template that ran and failed by itself.
func readEnd(source *corev1.Pod, own containers) (PodState, string) {
	name, exit := own.firstFailure()
	switch {
	case source.Status.Phase == corev1.PodSucceeded || own.succeeded():
		return PodSucceeded, ""
	case source.Status.Reason == "UnexpectedAdmissionError":
		return PodUnstartable, "the kubelet did not run its pod: " + statusText(&source.Status)
	case neverRan(exit):
		return PodUnstartable, fmt.Sprintf("container %q could not start: %s", name, exit.Message)
	case own.started() == 0 && source.Status.Reason != "":
		return PodAborted, "the kubelet did not run its pod: " + statusText(&source.Status)
	case lost(exit):
		return PodLost, ""
	case exit == nil:
		return PodAborted, "its pod failed, but no container of the template did"
	case exit.Reason != "" && exit.Reason != "Error":
		return PodFailed, fmt.Sprintf("container %q exited with %d (%s)", name, exit.ExitCode, exit.Reason)
	}
	return PodFailed, fmt.Sprintf("container %q exited with %d", name, exit.ExitCode)
}

func statusText(status *corev1.PodStatus) string {
	return strings.Trim(status.Reason+": "+status.Message, ": ")
}

func evicted(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue ||
		pod.Status.Reason == "Evicted" || pod.Status.Reason == "Preempting"
}

// blocked describes a container that waits for more than its turn, as for an image that cannot be pulled.
func blocked(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
			continue
		}
		if waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff" {
			return fmt.Sprintf("container %q cannot pull image %s: %s", status.Name, status.Image, waiting.Message)
		}
		return fmt.Sprintf("container %q cannot start (%s): %s", status.Name, waiting.Reason, waiting.Message)
	}
	return ""
}

func podCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}
