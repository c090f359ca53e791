package simulation

import (
	"hash/crc32"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// A slow pull and the test are each within the timeout, and together they are not.
const testLength, slowPull = 3 * time.Second, 6 * time.Second

// runTestPod is the scheduler and the kubelet. There is no garbage collector: the manager must delete its pods.
func (w world) runTestPod(stored *corev1.Pod) {
	node := w.node(metav1.GetControllerOf(stored).Name)
	update := func(do func(*corev1.Pod)) { edit(w, apiserver.Pods, apiserver.Key(stored.Namespace, stored.Name), do) }
	switch {
	case node != nil && unreachable(node) && stored.Spec.NodeName != "":
	case stored.DeletionTimestamp != nil:
		update(func(pod *corev1.Pod) { pod.Finalizers = nil })
	case node == nil || stored.Status.Phase == corev1.PodSucceeded || stored.Status.Phase == corev1.PodFailed:
	case stored.Spec.NodeName == "":
		if takes(node, &stored.Spec) {
			update(func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Finalizers = node.Name, []string{gracePeriod} })
		}
	default:
		if k := (kubelet{node, stored.DeepCopy()}); k.sync() {
			w.Put(apiserver.Pods, k.pod)
		}
	}
}

// kubelet moves one test pod on, by the hidden truths of its machine and its template. It keeps the boot ID under
// which the pod began in the pod's message.
type kubelet struct {
	node *corev1.Node
	pod  *corev1.Pod
}

func (k kubelet) machine() string { return k.node.Annotations[model.MachineAnnotation] }
func (k kubelet) test() string    { return k.pod.Spec.Containers[0].Command[0] }

// sync says whether it has changed the pod.
func (k kubelet) sync() bool {
	status := &k.pod.Status
	switch {
	case status.StartTime == nil:
		k.admit()
	case status.Message != k.node.Status.NodeInfo.BootID:
		k.kill("", "Unknown")
	case k.pod.Spec.ActiveDeadlineSeconds != nil:
		k.kill("DeadlineExceeded", "Error")
	case len(status.InitContainerStatuses) > 0 && status.InitContainerStatuses[0].State.Running != nil:
		terminate(&status.InitContainerStatuses[0].State, 0, "Completed")
	case status.ContainerStatuses[0].State.Waiting != nil:
		return k.pull()
	default:
		return k.run()
	}
	return true
}

func (k kubelet) admit() {
	status := &k.pod.Status
	if k.machine() == brokenAllocation {
		*status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "UnexpectedAdmissionError"}
		return
	}
	*status = corev1.PodStatus{
		Phase: corev1.PodPending, StartTime: new(apiserver.Now()), Message: k.node.Status.NodeInfo.BootID,
	}
	for _, container := range k.pod.Spec.InitContainers {
		status.InitContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, State: running()}}
	}
	for _, container := range k.pod.Spec.Containers {
		waiting := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}}
		status.ContainerStatuses = append(status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, State: waiting})
	}
	if status.InitContainerStatuses == nil {
		k.pull()
	}
}

func (k kubelet) pull() bool {
	status := &k.pod.Status
	own := &status.ContainerStatuses[0].State
	switch {
	case k.machine() == unableToPull:
		changes := own.Waiting.Reason != "ErrImagePull"
		own.Waiting.Reason = "ErrImagePull"
		return changes
	case k.machine() == slowToPull && time.Since(status.StartTime.Time) < slowPull:
		return false
	}
	status.Phase = corev1.PodRunning
	for i := range status.ContainerStatuses {
		status.ContainerStatuses[i].State = running()
	}
	if k.machine() == brokenGPU || k.test() == mistypedTest {
		k.exit(128, "StartError")
	}
	return true
}

func (k kubelet) run() bool {
	own := k.pod.Status.ContainerStatuses[0].State.Running
	if own == nil || k.machine() == hangingMachine || time.Since(own.StartedAt.Time) < testLength {
		return false
	}
	flakes := k.machine() == flakyMachine && crc32.ChecksumIEEE([]byte(k.pod.UID))%2 == 0
	wrong := k.test() == wrongTest ||
		k.test() == wrongForOneType && k.node.Labels[corev1.LabelInstanceTypeStable] == machineTypes[0]
	if k.machine() == badMachine || flakes || wrong {
		k.exit(1, "Error")
	} else {
		k.exit(0, "Completed")
	}
	return true
}

// exit ends the template's container, and with it the pod unless a sidecar keeps that running.
func (k kubelet) exit(code int32, reason string) {
	status := &k.pod.Status
	terminate(&status.ContainerStatuses[0].State, code, reason)
	switch {
	case len(status.ContainerStatuses) > 1:
	case code == 0:
		status.Phase = corev1.PodSucceeded
	default:
		status.Phase = corev1.PodFailed
	}
}

// kill ends all that runs, at the pod's deadline or after a reboot.
func (k kubelet) kill(podReason, reason string) {
	status := &k.pod.Status
	status.Phase, status.Reason = corev1.PodFailed, podReason
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			if state := &statuses[i].State; state.Running != nil {
				terminate(state, 137, reason)
			}
		}
	}
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: apiserver.Now()}}
}

func terminate(state *corev1.ContainerState, code int32, reason string) {
	*state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, StartedAt: state.Running.StartedAt, FinishedAt: apiserver.Now(),
	}}
}
