//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestTooMuchForItsMemory gives the controller more to keep than its container's 128Mi.
func TestTooMuchForItsMemory(t *testing.T) {
	const nodes, annotationSize = 600, 240_000
	e := begin(t)
	e.kubectl("apply", "-f", dist("crds.yaml"), "-f", dist("install.yaml"))
	e.awaitController(namespace, 2)
	// While a rule has an expression, large annotations are kept whole.
	rule := newRule("gate")
	rule.Spec.Checks = []v1alpha1.Check{{Name: "annotated", Expression: "has(node.metadata.annotations)"}}
	e.Create(rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)

	noise := make([]byte, annotationSize*3/4)
	_, _ = rand.Read(noise) // It never fails.
	for i := range nodes {
		node := testcluster.NewNode(fmt.Sprint("large-", i), map[string]string{"size": "large"})
		node.Status.Capacity, node.Status.Allocatable = nil, nil // No replica may be scheduled there.
		node.Annotations = map[string]string{"example.com/large": base64.StdEncoding.EncodeToString(noise)}
		e.Create(node)
	}
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonMemoryLimitReached)
	e.awaitNoMemoryLeft()

	e.kubectl("delete", "pods", "-n", namespace, "-l", managerPods)
	e.awaitNoMemoryLeft()

	e.Must(e.Clientset.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: "size=large"}))
	e.kubectl("delete", "pods", "-n", namespace, "-l", managerPods) // They would try again only after a minute.
	e.awaitController(namespace, 2)
	e.DeleteAndWait(e.Rule(rule.Name))
	e.kubectl("delete", "-f", dist("install.yaml"), "-f", dist("crds.yaml"))
}

func (e env) awaitNoMemoryLeft() {
	e.T.Helper()
	e.Eventually("both replicas say that they have no memory left, and neither was killed", func() error {
		saying := 0
		for _, pod := range e.pods(managerPods) {
			for _, container := range pod.Status.ContainerStatuses {
				e.Must(harness.Want(container.RestartCount == 0, "pod %s has restarted: %+v", pod.Name, container))
			}
			if strings.Contains(e.logOf(pod), "no memory left for nodes") {
				saying++
			}
		}
		return harness.Want(saying == 2, "%d do", saying)
	})
}
