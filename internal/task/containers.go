package task

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// containers are those that decide a test: the template's own, less its sidecars.
type containers struct {
	init, main []corev1.ContainerStatus
	// injected says that the pod has a further main container, which may never end.
	injected bool
}

// ownContainers has an empty status for a container that the kubelet has not reported.
func ownContainers(pod *corev1.Pod) containers {
	names, listed := pod.Annotations[v1alpha1.TestContainersAnnotation]
	pick := func(specs []corev1.Container, statuses []corev1.ContainerStatus) (own []corev1.ContainerStatus) {
		for _, spec := range specs {
			sidecar := ptr.Equal(spec.RestartPolicy, new(corev1.ContainerRestartPolicyAlways))
			if sidecar || listed && !slices.Contains(strings.Split(names, ","), spec.Name) {
				continue
			}
			own = append(own, corev1.ContainerStatus{Name: spec.Name})
			if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); i >= 0 {
				own[len(own)-1] = statuses[i]
			}
		}
		return own
	}
	main := pick(pod.Spec.Containers, pod.Status.ContainerStatuses)
	return containers{
		init: pick(pod.Spec.InitContainers, pod.Status.InitContainerStatuses), main: main,
		injected: len(main) < len(pod.Spec.Containers),
	}
}

func (c containers) all() []corev1.ContainerStatus { return slices.Concat(c.init, c.main) }

func every(statuses []corev1.ContainerStatus, test func(corev1.ContainerStatus) bool) bool {
	return len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return !test(s) })
}

func isRunning(status corev1.ContainerStatus) bool { return status.State.Running != nil }

func hasEnded(status corev1.ContainerStatus) bool { return status.State.Terminated != nil }

func hasStarted(status corev1.ContainerStatus) bool {
	exit := status.State.Terminated
	if exit == nil {
		return status.State.Running != nil
	}
	// The kubelet also gives up as lost the containers of a pod that it ends while they wait.
	return !neverRan(exit) && (!lost(exit) || !exit.StartedAt.IsZero())
}

// neverRan is a container that the runtime could not start, as with a command that is not in the image.
func neverRan(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && (exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun")
}

// lost is a container that the runtime or the kubelet no longer knows. The pod may say so before the node
// shows its new boot ID.
func lost(exit *corev1.ContainerStateTerminated) bool {
	return exit != nil && (exit.Reason == "Unknown" || exit.Reason == "ContainerStatusUnknown")
}

func (c containers) started() int {
	return len(slices.DeleteFunc(c.all(), func(s corev1.ContainerStatus) bool { return !hasStarted(s) }))
}

// running says that the test's time runs: an init container does, or no main container still waits.
func (c containers) running() bool {
	begun := func(s corev1.ContainerStatus) bool { return hasStarted(s) || hasEnded(s) }
	return slices.ContainsFunc(c.init, isRunning) || every(c.main, begun)
}

// outlived says that the test is over, and that only injected containers keep the pod from ending.
func (c containers) outlived() bool { return c.injected && every(c.main, hasEnded) }

func (c containers) succeeded() bool {
	return every(c.main, func(s corev1.ContainerStatus) bool { return hasEnded(s) && s.State.Terminated.ExitCode == 0 })
}

func (c containers) firstFailure() (string, *corev1.ContainerStateTerminated) {
	for _, status := range c.all() {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 {
			return status.Name, exit
		}
	}
	return "", nil
}

// took leaves out the gaps in which images were pulled: those between init containers, and all before the last main
// container started.
func (c containers) took() (took time.Duration) {
	for _, status := range c.init {
		took += span([]corev1.ContainerStatus{status})
	}
	return took + span(c.main)
}

func span(statuses []corev1.ContainerStatus) time.Duration {
	if !every(statuses, func(s corev1.ContainerStatus) bool { return hasEnded(s) && s.State.Terminated.StartedAt.Unix() > 0 }) {
		return 0
	}
	var starts, ends []time.Time
	for _, status := range statuses {
		starts = append(starts, status.State.Terminated.StartedAt.Time)
		ends = append(ends, status.State.Terminated.FinishedAt.Time)
	}
	return max(0, slices.MaxFunc(ends, time.Time.Compare).Sub(slices.MaxFunc(starts, time.Time.Compare)))
}

// output is what the first container that failed wrote, or else what all did. Lines stay lines.
func (c containers) output() string {
	if _, exit := c.firstFailure(); neverRan(exit) {
		return "" // The message is the runtime's.
	} else if exit != nil {
		return text.PlainLinesEnd(exit.Message, v1alpha1.MaxTaskOutput)
	}
	return text.PlainLinesEnd(c.messages(), v1alpha1.MaxTaskOutput)
}

// messages joins the termination messages. The kubelet bounds them, at 12 KiB for a pod.
func (c containers) messages() string {
	var written []string
	for _, status := range c.all() {
		if exit := status.State.Terminated; exit != nil && exit.Message != "" {
			written = append(written, strings.TrimRight(exit.Message, "\r\n"))
		}
	}
	return strings.Join(written, "\n")
}
