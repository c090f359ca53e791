package nodetests_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestABrokenGPUGetsAVerdictOnceAnotherNodeHasPassed(t *testing.T) {
	for name, reject := range map[string]func(*harness.Env, *corev1.Pod){
		"start-error": func(e *harness.Env, pod *corev1.Pod) {
			finish(e, pod, "", 0, corev1.ContainerStateTerminated{ExitCode: 128, Reason: "StartError", Message: "nvml error"})
		},
		"admission-error": func(e *harness.Env, pod *corev1.Pod) {
			status := corev1.PodStatus{Phase: corev1.PodFailed, Reason: "UnexpectedAdmissionError", Message: "nvml error"}
			e.Must(e.SetPodStatus(e.T.Context(), pod, status))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, rule := shared(t), harness.NewTestRule(name)
			node := join(e, rule)
			reject(e, e.AwaitTestPod(node))
			awaitProblem(e, rule, v1alpha1.ReasonTestPodNotStarting, "nvml error")

			e.Create(harness.NewNode(name+"-good", name))
			passAtOnce(e, name+"-good", rule)
			reject(e, e.AwaitTestPod(node))
			awaitUnmet(e, rule, node, "failed on attempt 1 of 1")
			awaitEnforced(e, rule)
		})
	}
}

func TestASlowPullAfterAnInitContainerIsNoFailure(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("slow-pull")
	template := testcluster.NewPodTemplate(rule.Name)
	template.Template.Spec.InitContainers = []corev1.Container{{Name: "init", Image: "example.com/init:1"}}
	e.Create(template, rule, harness.NewNode(rule.Name, rule.Name))
	pod := e.AwaitTestPod(rule.Name)
	status := testcluster.PodStatus(pod, corev1.PodPending,
		corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "PodInitializing"}})
	status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "init", State: corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.Now(), FinishedAt: metav1.Now()},
	}}}
	e.Must(e.SetPodStatus(t.Context(), pod, status))
	e.Update(rule, func() { testOf(rule).Timeout = span(time.Second) })
	e.AwaitTask(pod.Name, v1alpha1.TaskCanceled)
	e.Update(rule, func() { testOf(rule).Timeout = nil })
	confirmDeletion(e, pod)
	passAtOnce(e, rule.Name, rule)
}

func TestAFailureOutlivesItsCheckItsRuleAndItsTasks(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("outlives")
	node := join(e, rule)
	fail := func() {
		t.Helper()
		e.EndTest(node, 1, "bad GPU")
		awaitUnmet(e, rule, node, "bad GPU")
	}
	fail()
	e.Must(e.Client.DeleteAllOf(t.Context(), &v1alpha1.NodeReadinessTask{}, client.MatchingFields{"spec.rule": rule.Name}))
	e.Consistently("the node is held", lull, e.IsTainted(node, rule, true))

	history := e.RecordNodes()
	e.Update(rule, func() { rule.Spec.Checks[0].Name = "renamed" })
	fail()
	for _, version := range history() {
		e.Must(harness.Want(version.Name != node || harness.HasTaint(version, harness.TaintOf(rule)), "it was released"))
	}

	e.DeleteAndWait(rule)
	rule = harness.NewTestRule("outlives")
	e.Create(rule)
	task := e.AwaitTask(e.AwaitTestPod(node).Name, v1alpha1.TaskPending)
	e.Must(harness.Want(task.Status.Cause == "the node's last run of this PodTemplate failed", "%+v", task.Status))
	e.AwaitHeld(node, rule)
	passAtOnce(e, node, rule)
}

func TestARunWhoseTaskIsDeletedStartsOver(t *testing.T) {
	e, rule := shared(t), harness.NewTestRule("deleted-task")
	node := join(e, rule)
	pod := run(e, node)
	e.Must(e.Client.Delete(t.Context(), e.AwaitTask(pod.Name, v1alpha1.TaskRunning)))
	confirmDeletion(e, pod)
	e.Must(e.IsTainted(node, rule, true)())
	passAtOnce(e, node, rule)
}

func TestAddingATestDatesIt(t *testing.T) {
	e, rule := shared(t), harness.NewRule("dated", "dated")
	e.Create(testcluster.NewPodTemplate(rule.Name), rule)
	awaitEnforced(e, rule)
	older := harness.NewNode("dated-older", rule.Name)
	older.Status.Conditions = append(older.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
	e.CreateInService(older)

	e.Update(rule, func() { rule.Spec.Checks = harness.NewTestRule(rule.Name).Spec.Checks })
	e.AwaitStatus(rule.Name, "the test's date", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return len(s.Tests) == 1 && s.Tests[0].AddedAt.After(older.CreationTimestamp.Time)
	})
	wantNoPod(e, older.Name)
	e.Must(e.IsTainted(older.Name, rule, false)())
}
