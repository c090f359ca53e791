//go:build e2e && linux

package fleet

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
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
	mu           sync.Mutex
	brokenDriver podFilter
	// failingTests is nil while tests keep running.
	failingTests podFilter
}

// breakDriver makes the picked pods of the driver not Ready, and all others Ready.
func (m *machines) breakDriver(broken podFilter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.brokenDriver = broken
}

// endTests makes test pods exit from now on: the picked ones with an error, and all others with success.
// With nil they keep running.
func (m *machines) endTests(failing podFilter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failingTests = failing
}

func (m *machines) run(ctx context.Context, poolName string) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		changes, _ := changesOf(poolName) // The audit reports a gap.
		for _, pod := range replay(changes).pods {
			_ = m.play(ctx, pod) // The next round tries again.
		}
	}, 500*time.Millisecond)
}

func (m *machines) play(ctx context.Context, pod *corev1.Pod) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil:
	case ownedBy(pod, testPod) && m.failingTests != nil:
		if m.failingTests(pod) {
			return cluster.EndPod(ctx, pod, 1, "GPU 3 has fallen off the bus")
		}
		return cluster.EndPod(ctx, pod, 0, "")
	case ownedBy(pod, agentPod):
		broken := pod.Labels["app"] == deviceDriver && m.brokenDriver(pod)
		if broken && isReady(pod) {
			return cluster.SetPodReady(ctx, pod.Namespace, pod.Name, corev1.ConditionFalse)
		}
		if !broken && !isReady(pod) {
			return cluster.SetPodReady(ctx, pod.Namespace, pod.Name, corev1.ConditionTrue)
		}
	}
	return nil
}
