// Package nodetests_test checks test checks on the real API server and scheduler. The tests play the kubelet.
package nodetests_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	// lull is how long a test looks on to show that something does not happen.
	lull = time.Second
)

func TestMain(m *testing.M) { harness.Main(m) }

func shared(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.Shared(t)
	e.Must(e.AllowTests(t.Context()))
	return e
}

// own has no manager yet.
func own(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.New(t, testcluster.Options{Scheduler: true})
	e.Must(e.AllowTests(t.Context()))
	return e
}

func span(d time.Duration) *metav1.Duration { return &metav1.Duration{Duration: d} }

func testOf(rule *harness.Rule) *v1alpha1.TestCheck { return rule.Spec.Checks[0].Test }

// needsAgent gives a rule the condition that Env.SetAgent reports.
func needsAgent(rule *harness.Rule) *harness.Rule {
	rule.Spec.Conditions = harness.NewRule("", "").Spec.Conditions
	return rule
}

// join creates a rule and its template, and then a node of its name, which is therefore joining.
func join(e *harness.Env, rule *harness.Rule) string {
	node := harness.NewNode(rule.Name, rule.Name)
	node.Status.NodeInfo.BootID = "first"
	e.Create(testcluster.NewPodTemplate(rule.Name), rule, node)
	return node.Name
}

func annotate(e *harness.Env, name, key, value string) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

func reboot(e *harness.Env, node, bootID string) {
	e.T.Helper()
	patch := fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":%q}}}`, bootID)
	_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), node, patch)
	e.Must(err)
}

func entryOf(e *harness.Env, node string, rule *harness.Rule) record.TestEntry {
	e.T.Helper()
	return e.Entry(node, rule).Tests["burn-in"]
}

// run starts a node's next test pod, and returns it once its task is running.
func run(e *harness.Env, node string) *corev1.Pod {
	e.T.Helper()
	pod := e.AwaitTestPod(node)
	e.Must(e.StartPod(e.T.Context(), pod))
	e.AwaitTask(pod.Name, v1alpha1.TaskRunning)
	return pod
}

// finish reports a pod's phase and reason, and that its container ran for some time and exited.
func finish(e *harness.Env, pod *corev1.Pod, reason string, took time.Duration, exit corev1.ContainerStateTerminated) {
	e.T.Helper()
	exit.StartedAt, exit.FinishedAt = metav1.NewTime(time.Now().Add(-took)), metav1.Now()
	status := testcluster.PodStatus(pod, corev1.PodFailed, corev1.ContainerState{Terminated: &exit})
	if status.Reason = reason; exit.ExitCode == 0 {
		status.Phase = corev1.PodSucceeded
	}
	e.Must(e.SetPodStatus(e.T.Context(), pod, status))
}

// confirmDeletion waits until the manager has deleted a running pod, and ends it as the kubelet would.
func confirmDeletion(e *harness.Env, pod *corev1.Pod) {
	e.T.Helper()
	e.Eventually(pod.Name+" is being deleted", func() error {
		e.Must(e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(pod), pod))
		return harness.Want(pod.DeletionTimestamp != nil, "it is not")
	})
	e.Must(e.Client.Delete(e.T.Context(), pod, client.GracePeriodSeconds(0)))
}

func wantNoPod(e *harness.Env, node string) {
	e.T.Helper()
	e.Consistently(node+" has no test pod", lull, func() error {
		return harness.Want(len(e.TestPods(node)) == 0, "it has one")
	})
}

// awaitUnmet waits until the status has these words in a reason why a held node does not pass.
func awaitUnmet(e *harness.Env, rule *harness.Rule, node, words string) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, fmt.Sprintf("%q about %s", words, node), func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool {
			return n.NodeName == node &&
				slices.ContainsFunc(n.Unmet, func(u v1alpha1.Unmet) bool { return strings.Contains(u.Reason, words) })
		})
	})
	e.Must(e.IsTainted(node, rule, true)())
}

// awaitProblem waits until the rule is not Ready for a reason, with these words.
func awaitProblem(e *harness.Env, rule *harness.Rule, reason, words string) {
	e.T.Helper()
	e.Eventually("the rule names "+words, func() error {
		message := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, reason).Message
		return harness.Want(strings.Contains(message, words), "it says %q", message)
	})
}

func awaitRuns(e *harness.Env, rule *harness.Rule, result string, want float64) {
	e.T.Helper()
	e.AwaitMetric("node_readiness_test_runs_total", map[string]string{"rule": rule.Name, "result": result}, want)
}

// passAtOnce ends a node's next pod well, and requires that to have been the first attempt.
func passAtOnce(e *harness.Env, node string, rule *harness.Rule) {
	e.T.Helper()
	pod := e.EndTest(node, 0, "")
	e.AwaitReleased(node, rule)
	entry := entryOf(e, node, rule)
	e.Must(harness.Want(entry.Attempt == 1 && entry.Result == record.TestResultPassed, "the entry is %+v", entry))
	e.AwaitGone(pod)
}
