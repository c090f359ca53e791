package nodetests_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestPassOpensTheGateInTwoWrites(t *testing.T) {
	e := shared(t)
	rule, recorded := harness.NewTestRule("pass"), e.RecordNodes()
	node := join(e, rule)
	pod := run(e, node)
	workload := testcluster.NewPod("default", "pass", "", nil)
	workload.Spec.NodeSelector = map[string]string{"pool": rule.Name}
	e.Create(workload)
	awaitUnmet(e, rule, node, "attempt 1 of 1 is running")
	boundTo := func() string {
		e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(workload), workload))
		return workload.Spec.NodeName
	}
	e.Must(harness.Want(boundTo() == "", "the workload did not wait for the test"))

	e.Must(e.EndPod(t.Context(), pod, 0, ""))
	e.Eventually("the workload is bound", func() error { return harness.Want(boundTo() == node, "it is not") })
	e.AwaitGone(pod)
	e.AwaitEvent(node, v1alpha1.ReasonTestPassed)
	awaitRuns(e, rule, "passed", 1)
	e.AwaitMetric("node_readiness_test_duration_seconds", map[string]string{"rule": rule.Name}, 1)
	writes := -1 // The first version is the kubelet's.
	for _, version := range recorded() {
		if version.Name == node {
			writes++
		}
	}
	e.Must(harness.Want(writes == 2, "the node was written %d times", writes))
}

func TestFailureStaysUntilRecheck(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("fail")
	testOf(rule).Retries = nil
	node := join(e, rule)
	first := e.EndTest(node, 1, "first")
	e.AwaitGone(first)
	last := e.EndTest(node, 3, strings.Repeat("noise\n", 600)+"\x1b[31mGPU 5:\r\nFAULTY\u202e")
	awaitUnmet(e, rule, node, `failed on attempt 2 of 2: container "main" exited with 3: ...`)
	awaitUnmet(e, rule, node, "noise [31mGPU 5: FAULTY")
	awaitRuns(e, rule, "failed", 2)
	e.AwaitEvent(node, v1alpha1.ReasonTestFailed)

	failed := e.AwaitTask(last.Name, v1alpha1.TaskFailed)
	e.Must(harness.Want(strings.HasSuffix(failed.Status.Output, "noise\n [31mGPU 5:\nFAULTY") && len(failed.Status.Output) > 3600 &&
		failed.Status.Cause == "the node is joining" && failed.Spec.NodeLabels["pool"] == rule.Name, "the task is %+v", failed))

	// More retries revive nothing, and neither does a spell outside the rule.
	e.Update(rule, func() { testOf(rule).Retries = new(int32(5)) })
	pods := e.TestPods(node)
	e.Must(harness.Want(len(pods) == 1 && pods[0].UID == last.UID, "want the last pod alone, and got %d", len(pods)))
	e.Relabel(node, "elsewhere")
	e.AwaitReleased(node, rule)
	e.Relabel(node, rule.Name)
	awaitUnmet(e, rule, node, "failed on attempt 2 of 6")

	annotate(e, node, v1alpha1.RecheckAnnotation, rule.Name)
	e.AwaitGone(last)
	passAtOnce(e, node, rule)
}

func TestFailureIsOverdueAtOnceUnderReplace(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("overdue")
	rule.Spec.Deadline = &v1alpha1.Deadline{After: *span(time.Hour), Action: v1alpha1.DeadlineActionReplace}
	node := join(e, rule)
	e.EndTest(node, 1, "")
	event := e.AwaitEvent(node, v1alpha1.ReasonDeadlineExceeded)
	e.Must(harness.Want(strings.Contains(event.Message, "a test has failed"), "the event says %q", event.Message))
}

func TestTimeoutStopsThePodAndKeepsIt(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("timeout")
	node := join(e, rule)
	started := time.Now()
	pod := run(e, node)
	// An edit, so that a slow scheduler cannot use the timeout up.
	e.Update(rule, func() { testOf(rule).Timeout = span(2 * time.Second) })
	e.Eventually("the kubelet is told to end the pod", func() error {
		e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
		return harness.Want(pod.Spec.ActiveDeadlineSeconds != nil, "it is not")
	})
	e.Must(harness.Want(time.Since(started) >= 2*time.Second, "it was stopped too early"))
	finish(e, pod, "DeadlineExceeded", 2*time.Second, corev1.ContainerStateTerminated{}) // It traps the signal.
	awaitUnmet(e, rule, node, "failed on attempt 1 of 1: it did not end within 2s")
	e.Consistently("the node is held", lull, e.IsTainted(node, rule, true))
	e.Must(harness.Want(len(e.TestPods(node)) == 1, "the pod was not kept"))
}

func TestRunIsDueOnlyWhereItShouldBe(t *testing.T) {
	e := shared(t)
	rule := needsAgent(harness.NewTestRule("due"))
	serving := harness.NewNode("due-serving", rule.Name)
	adopted := harness.NewNode("due-adopted", rule.Name, harness.TaintOf(rule))
	e.CreateInService(serving, adopted)
	e.SetAgent(serving.Name, yes)
	e.SetAgent(adopted.Name, yes)
	template := testcluster.NewPodTemplate(rule.Name)
	e.Create(template, rule)
	passAtOnce(e, adopted.Name, rule)

	// A later hold, an edit and a taint that is put back need no run.
	e.Update(template, func() { template.Template.Spec.Containers[0].Image = "example.com/app:2" })
	e.Update(rule, func() { testOf(rule).Retries = new(int32(1)) })
	for _, node := range []string{serving.Name, adopted.Name} {
		e.SetAgent(node, no)
		e.AwaitHeld(node, rule)
		e.SetAgent(node, yes)
		e.AwaitReleased(node, rule)
	}
	e.Update(adopted, func() { adopted.Spec.Taints = []corev1.Taint{harness.TaintOf(rule)} })
	e.AwaitReleased(adopted.Name, rule)
	wantNoPod(e, serving.Name)
	awaitRuns(e, rule, "passed", 1)

	annotate(e, serving.Name, v1alpha1.RecheckAnnotation, "*")
	e.AwaitHeld(serving.Name, rule)
	passAtOnce(e, serving.Name, rule)
}

func TestPodStartsOnceNothingIsInItsWay(t *testing.T) {
	e := shared(t)
	rule, network := needsAgent(harness.NewTestRule("start")), harness.NewRule("start-network", "start")
	network.Spec.Conditions[0].Type = "example.com/Network"
	rule.Spec.DryRun = true
	e.Create(network)
	node := join(e, rule)
	e.SetAgent(node, yes)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonDryRun)
	e.AwaitHeld(node, network)
	wantNoPod(e, node)

	cordon := func(on bool) {
		stored := e.Node(node)
		e.Update(stored, func() { stored.Spec.Unschedulable = on })
	}
	e.SetAgent(node, no)
	cordon(true)
	e.Update(rule, func() { rule.Spec.DryRun = false })
	awaitUnmet(e, rule, node, "starts once the rule's other conditions and checks pass")
	e.SetAgent(node, yes)
	awaitUnmet(e, rule, node, "starts once the node is schedulable")
	cordon(false)
	awaitUnmet(e, rule, node, "starts once the taint readiness.k8s.io/start-network:NoSchedule is gone")
	wantNoPod(e, node)
	e.Must(e.SetConditions(t.Context(), node, testcluster.Condition("example.com/Network", yes)))

	pod := run(e, node)
	annotate(e, node, v1alpha1.BypassAnnotation, time.Now().Add(time.Hour).Format(time.RFC3339))
	confirmDeletion(e, pod)
	wantNoPod(e, node)
	annotate(e, node, v1alpha1.BypassAnnotation, time.Now().Add(-time.Hour).Format(time.RFC3339))
	e.AwaitHeld(node, rule)
	passAtOnce(e, node, rule)
}

func TestNodeRunsOneTestAtATime(t *testing.T) {
	e := shared(t)
	rule, other := harness.NewTestRule("turns"), harness.NewTestRule("turns")
	rule.Spec.Checks = append(rule.Spec.Checks, v1alpha1.Check{Name: "A_later.one", Test: testOf(rule)})
	other.Name, other.Spec.Taint.Key, other.Spec.Checks[0].Name = "turns-too", "readiness.k8s.io/turns-too", "other"
	e.Create(rule, other)
	e.AwaitCondition(other.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonPodTemplateNotFound)
	e.Create(testcluster.NewPodTemplate(rule.Name), harness.NewNode("turns", "turns"))
	for _, check := range []string{"burn-in", "A_later.one", "other"} {
		pod := e.AwaitTestPod("turns")
		e.Consistently("only test "+check+" runs", lull, func() error {
			for _, seen := range e.TestPods("turns") {
				if seen.Status.Phase == corev1.PodPending && seen.Labels[v1alpha1.TestCheckLabel] != check {
					return fmt.Errorf("pod %s is there", seen.Name)
				}
			}
			return e.IsTainted("turns", other, true)()
		})
		e.Must(e.EndPod(t.Context(), pod, 0, ""))
	}
	e.AwaitReleased("turns", rule)
	e.AwaitReleased("turns", other)
}

func TestThirdInterruptionIsAFailure(t *testing.T) {
	e := shared(t)
	rule := needsAgent(harness.NewTestRule("interrupt"))
	node := join(e, rule)
	e.SetAgent(node, yes)
	pod := run(e, node)
	e.SetAgent(node, no)
	confirmDeletion(e, pod)
	e.SetAgent(node, yes)

	pod = run(e, node)
	reboot(e, node, "second")
	confirmDeletion(e, pod)

	run(e, node)
	awaitUnmet(e, rule, node, "interruptions: 2 of 3")
	e.SetAgent(node, no)
	awaitUnmet(e, rule, node, "it was interrupted 3 times, most recently by this: condition example.com/AgentReady")
	awaitRuns(e, rule, "interrupted", 2)
	e.AwaitEvent(node, v1alpha1.ReasonTestInterrupted)
}

func TestRearmingRebootMakesARunDue(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("rearm")
	rule.Spec.EnforcementMode, rule.Spec.RearmOnReboot = v1alpha1.EnforcementModeBootstrapOnly, true
	node := join(e, rule)
	passAtOnce(e, node, rule)
	reboot(e, node, "second")
	awaitUnmet(e, rule, node, "starts once the wait after the node's reboot ends")
	e.Must(harness.Want(entryOf(e, node, rule).Result != record.TestResultPassed, "the old pass is still on record"))
	passAtOnce(e, node, rule)
}

func TestPodIsTheTemplatesAndStaysOnItsNode(t *testing.T) {
	e := shared(t)
	rule, template := harness.NewTestRule("shape"), testcluster.NewPodTemplate("shape")
	inPool := func(pool string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: "pool", Operator: corev1.NodeSelectorOpIn, Values: []string{pool}},
		}}
	}
	spec := &template.Template.Spec
	template.Template.Labels = map[string]string{"team": "gpu", v1alpha1.TestCheckLabel: "forged"}
	spec.NodeName, spec.RestartPolicy = "shape-other", corev1.RestartPolicyAlways
	spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{inPool("shape-other"), inPool("shape")},
		},
	}}
	node := harness.NewNode("shape", "shape")
	e.Create(harness.NewNode("shape-other", "shape-other"), template, rule, node)

	pod := e.AwaitTestPod(node.Name)
	got := []string{
		pod.Labels["team"], pod.Labels[v1alpha1.TestCheckLabel], string(pod.Spec.RestartPolicy),
		string(pod.Spec.Containers[0].TerminationMessagePolicy), string(pod.OwnerReferences[0].UID),
	}
	for _, term := range pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		got = append(got, term.MatchFields[0].Key+"="+term.MatchFields[0].Values[0])
	}
	want := []string{
		"gpu", "burn-in", "Never", "FallbackToLogsOnError", string(node.UID), "metadata.name=shape", "metadata.name=shape",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the pod (-want +got):\n%s", diff)
	}
}

func TestLongestHeldGoesFirst(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("queue")
	testOf(rule).MaxConcurrent = new(int32(1))
	e.Create(rule)
	nodes := []string{"queue-c", "queue-a", "queue-b"}
	for _, node := range nodes {
		e.Create(harness.NewNode(node, rule.Name))
		e.AwaitHeld(node, rule)
	}
	e.Create(testcluster.NewPodTemplate(rule.Name))
	for i, node := range nodes {
		e.AwaitTestPod(node)
		labels := map[string]string{"rule": rule.Name}
		e.AwaitMetric("node_readiness_test_queued_nodes", labels, float64(len(nodes)-1-i))
		e.AwaitMetric("node_readiness_test_pods", labels, 1)
		e.EndTest(node, int32(i%2), "") // The pod that is kept from a failure takes no place.
	}
}

func TestPodsGoWithTheirRuleOrNode(t *testing.T) {
	e := shared(t)
	rule := harness.NewTestRule("leave")
	running := run(e, join(e, rule))
	e.Create(harness.NewNode("leave-failed", rule.Name), harness.NewNode("leave-gone", rule.Name))
	kept, orphan := e.EndTest("leave-failed", 1, ""), run(e, "leave-gone")
	awaitUnmet(e, rule, "leave-failed", "failed")

	e.DeleteAndWait(e.Node("leave-gone"))
	e.AwaitGone(orphan)
	e.DeleteAndWait(rule)
	e.AwaitGone(kept)
	confirmDeletion(e, running)
}
