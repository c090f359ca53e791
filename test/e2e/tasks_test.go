//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// untilDone is a script that runs until letEnd.
const untilDone = "until [ -e /done ]; do sleep 1; done"

// installForTests installs the controller with the component for tests, until the test has passed.
func (e env) installForTests() {
	e.T.Helper()
	e.kubectl("apply", "-f", dist("crds.yaml"), "-f", dist("install.yaml"))
	component := testcluster.RepoPath("config/components/node-tests")
	e.kubectl("apply", "-k", component)
	e.awaitController(namespace, 2)
	e.T.Cleanup(func() {
		if !e.T.Failed() {
			e.kubectl("delete", "-k", component)
			e.kubectl("delete", "-f", dist("install.yaml"), "-f", dist("crds.yaml"))
		}
	})
}

// newTestRule returns the guest's rule. It adopts the start-up taint, which makes a run due.
func (g *guest) newTestRule(template string, timeout time.Duration) *harness.Rule {
	rule := harness.NewRule(g.name, g.name)
	rule.Spec.Conditions = nil
	rule.Spec.Checks = []v1alpha1.Check{{Name: "test", Test: &v1alpha1.TestCheck{
		Namespace: testcluster.TestNamespace, PodTemplate: template, Timeout: &metav1.Duration{Duration: timeout},
	}}}
	return rule
}

func (g *guest) newTemplate(command ...string) *corev1.PodTemplate {
	template := testcluster.NewPodTemplate(g.name)
	template.Template.Spec.TerminationGracePeriodSeconds = new(int64(1))
	template.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: busybox, Command: command}}
	return template
}

// awaitReason waits until the rule gives these words as the reason for its hold, and requires the node to be held.
func (g *guest) awaitReason(words string) {
	g.T.Helper()
	rule := g.AwaitStatus(g.name, words, func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return len(s.NodeEvaluations) == 1 && len(s.NodeEvaluations[0].Unmet) == 1 &&
			strings.Contains(s.NodeEvaluations[0].Unmet[0].Reason, words)
	})
	g.Must(g.IsTainted(g.name, rule, true)())
}

func (g *guest) tasks() []v1alpha1.NodeReadinessTask {
	g.T.Helper()
	return g.TasksOf(g.Rule(g.name), v1alpha1.TaskActionTest)
}

// awaitTasks waits until the node's tasks begin with these, oldest first. Each is its phase, and its reason if it has one.
func (g *guest) awaitTasks(want ...string) (tasks []v1alpha1.NodeReadinessTask) {
	g.T.Helper()
	g.Eventually("the tasks are "+strings.Join(want, ", "), func() error {
		tasks = g.tasks()
		var got, results []string
		for _, task := range tasks {
			got = append(got, strings.TrimSpace(string(task.Status.Phase)+" "+string(task.Status.Reason)))
			results = append(results, task.Status.Result+task.Status.WaitingFor)
		}
		return harness.Want(len(got) >= len(want) && slices.Equal(got[:len(want)], want), "they are %q: %q", got, results)
	})
	return tasks
}

func (g *guest) awaitNoTestPod() {
	g.T.Helper()
	g.Eventually("no test pod is left", func() error {
		pods := g.TestPods(g.name)
		return harness.Want(len(pods) == 0, "there are %+v", pods)
	})
}

func (g *guest) wantTestLogs(task v1alpha1.NodeReadinessTask, words string) {
	g.T.Helper()
	logs := g.kubectl("logs", "-n", testcluster.TestNamespace, task.Name)
	g.Must(harness.Want(strings.Contains(logs, words), "the logs are %q", logs))
}

// letEnd has the container "main" of a pod that runs untilDone exit with 0.
func (e env) letEnd(namespace, name string) {
	e.T.Helper()
	e.Eventually("pod "+name+" is told to end", func() error {
		_, failure := execute("", "kubectl", "exec", "-n", namespace, name, "-c", "main", "--", "touch", "/done")
		if failure == nil {
			return nil
		}
		// The command fails if it works so well that the container ends first.
		pod, err := e.Clientset.CoreV1().Pods(namespace).Get(e.T.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && pod.Status.Phase == corev1.PodSucceeded {
			return nil
		}
		return failure
	})
}
