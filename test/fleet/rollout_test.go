//go:build e2e && linux

package fleet

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func withImage(image string) podFilter {
	return func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == image }
}

func (p *pool) rollOutDriver(image string) {
	p.T.Helper()
	driver := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: p.name, Name: deviceDriver}}
	p.Update(driver, func() { driver.Spec.Template.Spec.Containers[0].Image = image })
}

// count returns how many of the pods on nodes the filter picks.
func (s state) count(picked podFilter) (pods int) {
	for _, pod := range s.pods {
		if pod.Spec.NodeName != "" && picked(pod) {
			pods++
		}
	}
	return pods
}

func TestAnAgentsRollOutTaintsNoNodeAndBuysNone(t *testing.T) {
	t.Parallel()
	const next = "example.com/driver:2"
	p := newPool(t, "roll-out")
	p.rule.Spec.HoldAfter.Duration = time.Hour // On a busy machine, the test keeps a driver down for over a minute.
	p.start()
	// Each node has room for one more pod.
	app := p.deploy("app", 4, 5)
	p.awaitRunning(4)

	p.breakDriver(withImage(next))
	p.rollOutDriver(next)
	p.await("one node waits for its new driver", func(a *audit) bool { return a.count(withImage(next)) == 1 })
	p.deploy("late", 4, 3)
	p.awaitRunning(int(*app.Spec.Replicas) + 4)

	p.breakDriver(nowhere)
	p.await("the new driver is Ready everywhere", func(a *audit) bool {
		return a.count(func(pod *corev1.Pod) bool { return withImage(next)(pod) && isReady(pod) }) == 4
	})
	p.expect("holdAfter has kept every node open", func(a *audit) bool {
		return len(a.heldInService) == 0 && a.underHoldAfter == 1
	})
	p.expectBought(4)
}

func TestABadRollOutHoldsOneNodeUntilItIsUndone(t *testing.T) {
	t.Parallel()
	const bad = "example.com/driver:bad"
	p := newPool(t, "bad-roll-out")
	p.rule.Spec.HoldAfter.Duration = 3 * time.Second
	p.start().deploy("app", 3, 5)
	p.awaitRunning(3)

	p.breakDriver(withImage(bad))
	p.rollOutDriver(bad)
	p.await("the roll-out stops at a held node", func(a *audit) bool {
		return a.count(withImage(bad)) == 1 && len(a.held()) == 1
	})
	// The held node has room for the third pod, but Karpenter must buy it another. The driver starts there as
	// the bad one too, so the pod waits.
	p.deploy("late", 3, 3)
	p.await("a new node is held too", func(a *audit) bool { return len(a.held()) == 2 && a.running() == 5 })

	p.rollOutDriver("example.com/app:1")
	p.awaitRunning(6)
	p.awaitCounts(counts{Matched: 4, Released: 4})
	p.expectBought(4)
}
