package check

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPodTrouble(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }
	type state = corev1.ContainerState
	waiting := func(reason string) state { return state{Waiting: &corev1.ContainerStateWaiting{Reason: reason}} }
	running := func(d time.Duration) state { return state{Running: &corev1.ContainerStateRunning{StartedAt: ago(d)}} }
	exited := func(code int32, reason string) state {
		return state{Terminated: &corev1.ContainerStateTerminated{
			ExitCode: code, Reason: reason, StartedAt: ago(time.Hour), FinishedAt: ago(time.Hour - 5*time.Second),
		}}
	}
	const loop = `is in CrashLoopBackOff: container "driver" exited with 1`
	const pull = `is in ImagePullBackOff: container "driver" cannot pull image driver:2`
	for name, tc := range map[string]struct {
		phase       corev1.PodPhase
		reason      string
		state, last state
		init        bool
		// readyUntil is how long ago the pod stopped being Ready, if it ever was.
		readyUntil time.Duration
		want       string
	}{
		"being created":     {phase: "Pending", state: waiting("ContainerCreating"), want: "is Pending"},
		"no status":         {want: "is Pending"},
		"a pull that fails": {phase: "Pending", state: waiting("ErrImagePull"), want: pull},
		"between pulls":     {phase: "Pending", state: waiting("ImagePullBackOff"), want: pull},
		"a missing secret": {
			phase: "Pending", state: waiting("CreateContainerConfigError"),
			want: `cannot start container "driver" (CreateContainerConfigError)`,
		},
		"a slow init container": {
			phase: "Pending", init: true, state: running(time.Hour),
			want: `is Pending: init container "driver" has not finished`,
		},
		"an init container that is done": {phase: "Pending", init: true, state: exited(0, "Completed"), want: "is Pending"},
		"an init container that crashes": {
			phase: "Pending", init: true, state: waiting("CrashLoopBackOff"), last: exited(1, "Error"), want: loop,
		},
		"a first exit": {
			phase: "Running", state: exited(1, "Error"), want: `is not Ready: container "driver" exited with 1`,
		},
		"a loop, waiting":    {phase: "Running", state: waiting("CrashLoopBackOff"), last: exited(1, "Error"), want: loop},
		"a loop, running":    {phase: "Running", state: running(time.Second), last: exited(1, "Error"), want: loop},
		"a loop, terminated": {phase: "Running", state: exited(1, "Error"), last: exited(1, "Error"), want: loop},
		"out of the loop": {
			phase: "Running", state: running(2 * time.Minute), last: exited(1, "Error"), want: runningNotReady,
		},
		"Ready since the restart": {
			phase: "Running", state: running(30 * time.Second), last: exited(1, "Error"), readyUntil: time.Second,
			want: runningNotReady,
		},
		"out of memory": {
			phase: "Running", state: waiting("CrashLoopBackOff"), last: exited(137, "OOMKilled"),
			want: `is in CrashLoopBackOff: container "driver" ran out of memory (OOMKilled)`,
		},
		"a probe that fails": {phase: "Running", state: running(time.Second), want: runningNotReady},
		"succeeded":          {phase: "Succeeded", want: "has ended (Succeeded), and will not be Ready again"},
		"failed": {
			phase: "Failed", state: exited(3, "Error"), want: `has ended (Failed): container "driver" exited with 3`,
		},
		"evicted": {phase: "Failed", reason: "Evicted", want: "has ended (Failed): Evicted"},
		"a long reason with escapes": {
			phase: "Failed", reason: "\x1b" + strings.Repeat("x", 5000),
			want: "has ended (Failed):  " + strings.Repeat("x", 176) + "...",
		},
	} {
		container := corev1.ContainerStatus{
			Name: "driver", Image: "driver:2", State: tc.state, LastTerminationState: tc.last,
		}
		if tc.last.Terminated != nil {
			container.RestartCount = 7
		}
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: tc.phase, Reason: tc.reason}}
		if tc.init {
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, container)
		} else {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, container)
		}
		if tc.readyUntil > 0 {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, LastTransitionTime: ago(tc.readyUntil)}}
		}
		if got, _ := troubleOf(pod).at(now); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
