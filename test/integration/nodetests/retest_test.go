package nodetests_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// retesting creates a node in service, and then a rule that retests it.
func retesting(e *harness.Env, name string, retest v1alpha1.Retest) (*harness.Rule, string) {
	rule, node := needsAgent(harness.NewTestRule(name)), harness.NewNode(name, name)
	node.Labels["driver"] = "550"
	node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
	testOf(rule).Retest = &retest
	testOf(rule).Retries = nil
	e.CreateInService(node)
	e.Create(testcluster.NewPodTemplate(name), rule)
	return rule, name
}

func TestARetestTaintsOnlyANodeThatFails(t *testing.T) {
	e := shared(t)
	rule, node := retesting(e, "nightly", v1alpha1.Retest{Every: span(2 * time.Second)})
	pod := e.EndTest(node, 0, "")
	makesWay := *pod.Spec.Priority < -10 && *pod.Spec.PreemptionPolicy == corev1.PreemptNever &&
		*pod.Spec.TerminationGracePeriodSeconds == 1 && pod.Spec.ActiveDeadlineSeconds != nil
	e.Must(harness.Want(makesWay, "the pod is %+v", pod.Spec))
	passed := e.AwaitTask(pod.Name, v1alpha1.TaskSucceeded).Status.FinishedAt

	pod = run(e, node)
	early := time.Since(passed.Time) < 1800*time.Millisecond
	e.Must(harness.Want(!early && len(e.Events(node, v1alpha1.ReasonTaintAdded)) == 0, "it came early, or with a taint"))
	e.Must(e.IsTainted(node, rule, false)())
	e.Must(e.EndPod(t.Context(), pod, 1, "GPU 5 is bad"))
	e.AwaitHeld(node, rule)
	pod = e.EndTest(node, 1, "GPU 5 is still bad")
	e.Must(harness.Want(pod.Spec.PriorityClassName == "", "the second attempt would be preempted"))
	awaitUnmet(e, rule, node, "failed on attempt 2 of 2")
}

func TestARetestThatOverlapsWorkHasNoResult(t *testing.T) {
	e := shared(t)
	job := startJob(e, "overlap-first", "overlap", nil)
	rule, node := retesting(e, "overlap", v1alpha1.Retest{Every: span(time.Hour)})
	awaitEnforced(e, rule)
	wantNoPod(e, node)
	e.Must(e.EndPod(t.Context(), job, 0, ""))

	pod := run(e, node)
	e.Must(e.Client.Delete(t.Context(), startJob(e, "overlap-brief", node, nil), client.GracePeriodSeconds(0)))
	confirmDeletion(e, pod)
	wantResult(e, pod, v1alpha1.TaskCanceled, "pod default/overlap-brief")

	e.AwaitTask(e.EndTest(node, 0, "").Name, v1alpha1.TaskSucceeded)
	e.Eventually("the pass is on record", func() error {
		return harness.Want(entryOf(e, node, rule).Result == record.TestResultPassed, "it is not")
	})
	e.Must(harness.Want(len(e.Events(node, v1alpha1.ReasonTaintAdded)) == 0, "the node was tainted"))
}

func TestRetestsNeedTheirPriorityClassAndNoClaims(t *testing.T) {
	e := own(t)
	e.DeleteAndWait(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RetestPriorityClass}})
	manager := e.RunManager()
	rule, node := retesting(e, "class", v1alpha1.Retest{Every: span(time.Hour), OnLabelChange: v1alpha1.LabelKeys{"driver"}})
	awaitProblem(e, rule, v1alpha1.ReasonCannotMakeWay, "PriorityClass node-readiness-retest does not exist")
	e.Must(e.AllowTests(t.Context()))

	// A run that no controller saw whole has no result, and a label that changed meanwhile is noticed.
	pod := run(e, node)
	manager.Kill()
	e.Must(e.EndPod(t.Context(), pod, 1, "it ran beside a job that has gone"))
	manager = e.RunManager()
	wantResult(e, pod, v1alpha1.TaskCanceled, "the controller was away")
	e.AwaitTask(e.EndTest(node, 0, "").Name, v1alpha1.TaskSucceeded)
	manager.Kill()
	setDriver(e, node, "570")
	e.RunManager()
	e.AwaitHeld(node, rule)
	passAtOnce(e, node, rule)

	template := testcluster.NewPodTemplate(rule.Name)
	e.Update(template, func() {
		template.Template.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("gpu")}}
	})
	awaitProblem(e, rule, v1alpha1.ReasonCannotMakeWay, "has resource claims")
}

func setDriver(e *harness.Env, name, version string) {
	node := e.Node(name)
	e.Update(node, func() { node.Labels["driver"] = version })
}

func TestANodeIsTestedBeforeItReturns(t *testing.T) {
	e := shared(t)
	rule, node := retesting(e, "recovery", v1alpha1.Retest{OnRecovery: true})
	awaitEnforced(e, rule)
	e.SetAgent(node, no)
	e.AwaitHeld(node, rule)
	e.SetAgent(node, yes)
	pod := run(e, node)
	e.Must(e.IsTainted(node, rule, true)())
	e.Must(e.EndPod(t.Context(), pod, 0, ""))
	e.AwaitReleased(node, rule)
}
