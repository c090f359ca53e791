package nodetests_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func measuring(limits ...v1alpha1.Measurement) func(*harness.Rule) {
	return func(rule *harness.Rule) { testOf(rule).Measurements = limits }
}

// joinMany creates a rule, its template and nodes, and returns once the test is due on all of them.
func joinMany(e *harness.Env, rule *harness.Rule, size int, labels map[string]string) (names []string) {
	e.Create(testcluster.NewPodTemplate(rule.Name), rule)
	for i := range size {
		node := harness.NewNode(fmt.Sprint(rule.Name, "-", i), rule.Name)
		maps.Copy(node.Labels, labels)
		e.Create(node)
		names = append(names, node.Name)
	}
	for _, name := range names {
		e.AwaitHeld(name, rule)
	}
	return names
}

func wantResult(e *harness.Env, pod *corev1.Pod, phase v1alpha1.TaskPhase, words string) {
	e.T.Helper()
	result := e.AwaitTask(pod.Name, phase).Status.Result
	e.Must(harness.Want(strings.Contains(result, words), "the result is %q, want %q", result, words))
}

func TestAStragglerIsHeldThoughItEndsFirst(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("straggler")
	measuring(v1alpha1.Measurement{Name: "tflops", Min: "100", MaxBelowPeers: "10%"})(rule)
	nodes := joinMany(e, rule, 6, map[string]string{corev1.LabelInstanceTypeStable: "large"})
	slow := e.EndTest(nodes[0], 0, "warming up\r\ntflops = 5.95e2\r\n")
	awaitUnmet(e, rule, nodes[0], "waits for the numbers of 5 peers")
	for i, node := range nodes[1:] {
		e.EndTest(node, 0, fmt.Sprint("tflops=", 698+i))
	}
	wantResult(e, slow, v1alpha1.TaskFailed, "tflops 595; 5 peers have 700 ± 1.5")
	e.AwaitTainted(rule.Name, rule, nodes[0])
	awaitUnmet(e, rule, nodes[0], "failed on attempt 1 of 1: tflops 595")
	e.Must(harness.Want(!entryOf(e, nodes[0], rule).Doubtful, "a node with its machine type's label is in doubt"))
}

func TestALoneNodeGoesByMinAndMax(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("lone")
	measuring(v1alpha1.Measurement{Name: "tflops", Min: "5000", MaxBelowPeers: "10%"})(rule)
	node := join(e, rule)

	wantResult(e, e.EndTest(node, 0, "ok\ntflops=612,5"), v1alpha1.TaskCanceled, `line 2 of its termination message`)
	awaitProblem(e, rule, v1alpha1.ReasonBadMeasurement, "has a comma")
	wantResult(e, e.EndTest(node, 0, "tflops=612.5"), v1alpha1.TaskFailed, "tflops 612.5, want at least 5000")
	awaitUnmet(e, rule, node, "failed on attempt 1 of 1")

	e.Update(rule, func() { testOf(rule).Measurements[0].Min = "500" })
	wantResult(e, e.EndTest(node, 0, "tflops=612.5"), v1alpha1.TaskSucceeded, "not compared, as there are fewer than 5 peers")
	e.AwaitReleased(node, rule)
}
