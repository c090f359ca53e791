package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	crashLoopBackOff = "CrashLoopBackOff"
	runningNotReady  = "is Running but not Ready"
	// recoveryTime is how much longer than its last run a restarted container must run to be out of its crash loop.
	recoveryTime = time.Minute
	// troubleLimit bounds what is kept of a pod's status, which its node can write.
	troubleLimit = 200
)

// podTrouble says why a pod is not Ready. A Ready pod has none, so a healthy cluster spends no memory on it.
//
// The kubelet takes a failing container round and round: waiting, running, terminated, or ErrImagePull and
// ImagePullBackOff. The text is the same all the way round, and has no restart count, or each turn on each
// node would write the rule's status.
type podTrouble struct {
	gate.FailingPod
	// text completes "pod NAME ...".
	text string
	// recoversAt is set while a container of a crash loop runs. From then on it is only not Ready.
	recoversAt time.Time
	// heartbeatLost says that it was not the kubelet that took the pod for not Ready.
	heartbeatLost bool
}

// at returns the text at a moment, and when time alone will change it.
func (t *podTrouble) at(now time.Time) (words string, due time.Time) {
	if !t.recoversAt.IsZero() && !now.Before(t.recoversAt) {
		return runningNotReady, time.Time{}
	}
	return t.text, t.recoversAt
}

func troubleOf(p *corev1.Pod) *podTrouble {
	t := &podTrouble{FailingPod: gate.FailingPod{Namespace: p.Namespace, Name: p.Name}}
	t.text = text.Plain(t.read(p), troubleLimit)
	t.heartbeatLost = markedNotReady(p)
	return t
}

// markedNotReady knows the work of the node lifecycle controller, which changes the status of the Ready condition
// and nothing else. The kubelet would give a reason. So the pod tells, whether or not the node has been seen to go.
func markedNotReady(p *corev1.Pod) bool {
	ready := podCondition(p, corev1.PodReady)
	return ready.Status == corev1.ConditionFalse && ready.Reason == "" &&
		podCondition(p, corev1.ContainersReady).Status == corev1.ConditionTrue
}

func (t *podTrouble) read(p *corev1.Pod) string {
	containers := slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
	switch p.Status.Phase {
	case corev1.PodSucceeded:
		return "has ended (Succeeded), and will not be Ready again"
	case corev1.PodFailed:
		return "has ended (Failed)" + whyFailed(p, containers)
	}
	for i := range containers {
		container := &containers[i]
		exit, isInit := container.State.Terminated, i < len(p.Status.InitContainerStatuses)
		if finished := isInit && exit != nil && exit.ExitCode == 0; container.Ready || finished {
			continue
		}
		if words := t.readContainer(container, podCondition(p, corev1.PodReady).LastTransitionTime.Time); words != "" {
			t.Restarts = container.RestartCount
			return words
		}
	}
	if p.Status.Phase == corev1.PodRunning {
		return runningNotReady
	}
	for _, container := range p.Status.InitContainerStatuses {
		if container.State.Running != nil && !container.Ready {
			return fmt.Sprintf("is Pending: init container %q has not finished", container.Name)
		}
	}
	return "is " + string(cmp.Or(p.Status.Phase, corev1.PodPending))
}

// readContainer returns nothing for a container that is only starting, or only fails its readiness probe.
func (t *podTrouble) readContainer(c *corev1.ContainerStatus, readyChanged time.Time) string {
	var waitingFor string
	if c.State.Waiting != nil {
		waitingFor = c.State.Waiting.Reason
	}
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	switch {
	case waitingFor == "ErrImagePull" || waitingFor == "ImagePullBackOff":
		return fmt.Sprintf("is in ImagePullBackOff: container %q cannot pull image %s", c.Name, c.Image)
	case c.State.Terminated != nil && c.RestartCount == 0:
		return "is not Ready: " + howExited(c.Name, exit)
	case waitingFor == crashLoopBackOff || c.State.Terminated != nil:
	case c.State.Running != nil && exit != nil && !readyChanged.After(c.State.Running.StartedAt.Time):
		// The pod has not been Ready since the container started again.
		lastRun := min(exit.FinishedAt.Sub(exit.StartedAt.Time), 10*time.Minute)
		t.recoversAt = c.State.Running.StartedAt.Add(lastRun + recoveryTime)
	case slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waitingFor):
		return ""
	default:
		return fmt.Sprintf("cannot start container %q (%s)", c.Name, waitingFor)
	}
	t.Crashed = c.Name
	if exit == nil {
		return fmt.Sprintf("is in %s: container %q keeps exiting", crashLoopBackOff, c.Name)
	}
	return "is in " + crashLoopBackOff + ": " + howExited(c.Name, exit)
}

func howExited(container string, exit *corev1.ContainerStateTerminated) string {
	if exit.Reason == "OOMKilled" {
		return fmt.Sprintf("container %q ran out of memory (OOMKilled)", container)
	}
	return fmt.Sprintf("container %q exited with %d", container, exit.ExitCode)
}

func whyFailed(p *corev1.Pod, containers []corev1.ContainerStatus) string {
	if p.Status.Reason != "" {
		return ": " + p.Status.Reason
	}
	for _, container := range containers {
		if exit := container.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return ": " + howExited(container.Name, exit)
		}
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
