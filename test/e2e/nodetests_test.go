//go:build e2e && linux

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestNodeTests runs test checks on the real kubelet. The rule adopts the start-up taint, which makes a run due.
func TestNodeTests(t *testing.T) {
	e := begin(t)
	e.kubectl("apply", "-f", dist("crds.yaml"), "-f", dist("install.yaml"))
	component := testcluster.RepoPath("config/components/node-tests")
	e.kubectl("apply", "-k", component)
	e.awaitController(namespace, 2)
	for _, step := range []struct {
		name string
		run  func(env)
	}{
		{"the disk smoke test passes", testPasses},
		{"a test fails, and passes on a recheck", testFailsAndIsRechecked},
		{"a test times out, and keeps its logs", testTimesOut},
		{"an image that cannot be pulled is no failure", testCannotPull},
	} {
		passed := t.Run(step.name, func(t *testing.T) {
			e := env{e.For(t)}
			e.rejoin()
			remove := e.workload("gated")
			e.awaitKeptOff("gated")
			step.run(e)
			remove()
			e.DeleteAndWait(e.Rule("gate"))
			e.Eventually("no test pod is left", func() error { return harness.Want(len(e.TestPods("")) == 0, "one is") })
		})
		if !passed {
			return
		}
	}
	e.kubectl("delete", "-k", component)
	e.kubectl("delete", "-f", dist("install.yaml"), "-f", dist("crds.yaml"))
}

func (e env) createTestRule(template string, timeout time.Duration) *harness.Rule {
	rule := newRule("gate")
	rule.Spec.Conditions, rule.Spec.Checks = nil, []v1alpha1.Check{{Name: "test", Test: &v1alpha1.TestCheck{
		Namespace: testcluster.TestNamespace, PodTemplate: template, Timeout: &metav1.Duration{Duration: timeout},
	}}}
	e.Create(rule)
	return rule
}

func (e env) createScript(name, script string) *corev1.PodTemplate {
	template := testcluster.NewPodTemplate(name)
	template.Template.Spec.TerminationGracePeriodSeconds = new(int64(1))
	template.Template.Spec.Containers = []corev1.Container{{Name: "main", Image: busybox, Command: []string{"sh", "-c", script}}}
	e.Create(template)
	return template
}

// awaitReason waits until the rule gives these words as the reason for its hold, and requires the workload to wait.
func (e env) awaitReason(words string) {
	e.T.Helper()
	e.AwaitStatus("gate", words, func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return len(s.NodeEvaluations) == 1 && len(s.NodeEvaluations[0].Unmet) == 1 &&
			strings.Contains(s.NodeEvaluations[0].Unmet[0].Reason, words)
	})
	e.awaitKeptOff("gated")
}

func (e env) wantTestLogs(words string) {
	e.T.Helper()
	logs := e.kubectl("logs", "-n", testcluster.TestNamespace, e.TestPods(nodeName)[0].Name, "--all-containers")
	e.Must(harness.Want(strings.Contains(logs, words), "the logs are %q", logs))
}

func testPasses(e env) {
	e.kubectl("apply", "-f", testcluster.RepoPath("examples/recipes/disk-smoke-test/template.yaml"))
	e.createTestRule("disk-smoke-test", 2*time.Minute)
	e.awaitRunning("gated")
	e.AwaitEvent(nodeName, v1alpha1.ReasonTestPassed)
}

func testFailsAndIsRechecked(e env) {
	template := e.createScript("fails", "echo warming up; echo GPU 5 is faulty; exit 3")
	e.createTestRule(template.Name, 2*time.Minute)
	e.awaitReason(`container "main" exited with 3: warming up GPU 5 is faulty`)
	e.wantTestLogs("GPU 5 is faulty")

	e.Update(template, func() { template.Template.Spec.Containers[0].Command = []string{"true"} })
	e.kubectl("annotate", "node", nodeName, v1alpha1.RecheckAnnotation+"=gate")
	e.awaitRunning("gated")
}

func testTimesOut(e env) {
	// It exits well when it is stopped, which must not count.
	template := e.createScript("hangs", "trap 'exit 0' TERM; echo waiting for the fabric; sleep 1000 & wait")
	e.createTestRule(template.Name, 15*time.Second)
	e.awaitReason("it did not end within 15s")
	e.Eventually("the pod is stopped", func() error {
		status := e.TestPods(nodeName)[0].Status
		return harness.Want(status.ContainerStatuses[0].State.Terminated != nil, "its status is %+v", status)
	})
	e.wantTestLogs("waiting for the fabric")
	e.awaitReason("it did not end within 15s")
}

// testCannotPull runs the pre-pull recipe. Its image is swapped, first for one that its registry lacks.
func testCannotPull(e env) {
	template := testcluster.NewPodTemplate("image-pre-pull")
	e.kubectl("apply", "-f", testcluster.RepoPath("examples/recipes/image-pre-pull/template.yaml"))
	setImage := func(image string) {
		e.Update(template, func() { template.Template.Spec.Containers[0].Image = image })
	}
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	setImage(registry.Listener.Addr().String() + "/missing:1")
	rule := e.createTestRule(template.Name, 20*time.Second)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonTestPodNotStarting)
	e.awaitReason("cannot pull image")
	setImage(busybox)
	e.awaitRunning("gated")
}
