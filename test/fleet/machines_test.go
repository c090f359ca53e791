//go:build e2e && linux

package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The DaemonSets that the recipe's rule waits for. Tests break only the driver.
const (
	networkAgent = "network-agent"
	deviceDriver = "device-driver"
)

var agents = []string{networkAgent, deviceDriver}

// slowToStop is the annotation that keeps kwok from ending a deleted pod.
const slowToStop = "example.com/slow-to-stop"

// podFilter picks pods. A pool's machines call it from one goroutine.
type podFilter func(*corev1.Pod) bool

func everywhere(*corev1.Pod) bool { return true }
func nowhere(*corev1.Pod) bool    { return false }

func onNode(name string) podFilter {
	return func(pod *corev1.Pod) bool { return pod.Spec.NodeName == name }
}

// onFirstNode picks the pods of the first node that it is asked about.
func onFirstNode() podFilter {
	var first string
	return func(pod *corev1.Pod) bool {
		if first == "" {
			first = pod.Spec.NodeName
		}
		return pod.Spec.NodeName == first
	}
}

// machines plays what happens inside the containers that kwok has started: agents become Ready or not, and test
// pods end.
type machines struct {
	mu                                 sync.Mutex
	brokenDriver, endingTest, badTests podFilter
}

func newMachines() *machines {
	return &machines{brokenDriver: nowhere, endingTest: nowhere, badTests: nowhere}
}

// breakDriver makes the picked pods of the driver not Ready, and all others Ready.
func (m *machines) breakDriver(broken podFilter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.brokenDriver = broken
}

// endTests ends the test pods that ending picks. Those that failing picks too exit with an error.
func (m *machines) endTests(ending, failing podFilter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.endingTest, m.badTests = ending, failing
}

func (m *machines) run(ctx context.Context, poolName string) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		changes, _ := changesOf(poolName) // The audit reports a gap.
		for _, pod := range replay(changes).pods {
			if status := m.nextStatus(pod); status != "" {
				// The version keeps an old view from overwriting a new state. The next round tries again.
				patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":%s}`, pod.ResourceVersion, status)
				_, _ = cluster.Clientset.CoreV1().Pods(poolName).
					Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			}
		}
	}, 500*time.Millisecond)
}

// nextStatus returns the JSON that changes a pod's status, or nothing if it is right as it is.
func (m *machines) nextStatus(pod *corev1.Pod) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
		return ""
	}
	if ownedBy(pod, testPod) && m.endingTest(pod) {
		if m.badTests(pod) {
			return exited(pod, corev1.PodFailed, 1)
		}
		return exited(pod, corev1.PodSucceeded, 0)
	}
	broken := pod.Labels["app"] == deviceDriver && m.brokenDriver(pod)
	switch {
	case broken && isReady(pod):
		return `{"conditions":[{"type":"Ready","status":"False"}]}`
	case !broken && !isReady(pod):
		return `{"conditions":[{"type":"Ready","status":"True"}]}`
	}
	return ""
}

func exited(pod *corev1.Pod, phase corev1.PodPhase, code int) string {
	container := pod.Status.ContainerStatuses[0]
	return fmt.Sprintf(`{"phase":%q,"conditions":[{"type":"Ready","status":"False"}],"containerStatuses":[
		{"name":%q,"image":%q,"state":{"terminated":{"exitCode":%d,"startedAt":%q,"finishedAt":%q}}}]}`,
		phase, container.Name, container.Image, code,
		container.State.Running.StartedAt.Format(time.RFC3339), time.Now().Format(time.RFC3339))
}
