package plugin_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cleanup"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodes"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/plan"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/status"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const dcgmTable = `+---------------------------+------------------------------------------------+
| Diagnostic                | Result                                         |
+===========================+================================================+
| GPU Memory                | Fail - GPU: 5                                  |
| Warning                   | A volatile double-bit ECC error was detected   |
| PCIe                      | Pass - All                                     |
| SM Stress                 | Pass - All                                     |
| Targeted Power            | Pass - All                                     |
| Targeted Stress           | Pass - All                                     |
| Memory Bandwidth          | Pass - All                                     |
+---------------------------+------------------------------------------------+`

func TestCommandsKnowTasks(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{Scheduler: true})
	e.Must(e.AllowTests(t.Context()))
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("config/components/replace/role.yaml")))
	lead(e)
	o := admin(e)
	t.Run("waiting for a turn", func(t *testing.T) { testWaitingForATurn(o.in(t)) })
	t.Run("a failed test", func(t *testing.T) { testFailedTest(o.in(t)) })
	t.Run("work and vetoes", func(t *testing.T) { testWorkAndVetoes(o.in(t)) })
	t.Run("cleanup", func(t *testing.T) { testCleanupOfTasks(o.in(t)) })
	t.Run("doctor", func(t *testing.T) { testDoctorOfTasks(o.in(t)) })
}

// awaitSaying repeats a command until the controller has got there.
func (o operator) awaitSaying(code int, line, phrase string) (last *invocation) {
	o.T.Helper()
	o.Eventually(line+" says "+phrase, func() error {
		last = o.start(line)
		exited := <-last.code
		return harness.Want(exited == code && strings.Contains(words(last.out.String()), phrase),
			"it exits with %d, want %d, and says:\n%s%s", exited, code, &last.out, &last.errOut)
	})
	o.T.Logf("$ %s\n%s%s", line, &last.out, &last.errOut)
	return last
}

// planning returns an operator who types a rule as a file.
func (o operator) planning(rule *harness.Rule) operator {
	file, err := json.Marshal(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": v1alpha1.Kind,
		"metadata": map[string]string{"name": rule.Name}, "spec": rule.Spec,
	})
	o.Must(err)
	return o.typing(string(file))
}

func testWaitingForATurn(o operator) {
	rule := harness.NewTestRule("turns")
	rule.Spec.Taint.Effect = corev1.TaintEffectNoExecute
	rule.Spec.MaxHeld = new(intstr.FromInt32(1))
	o.CreateInService(harness.NewNode("first", "turns"), harness.NewNode("next", "turns"),
		harness.NewNode("busy", "turns"), harness.NewNode("old", "turns"))
	o.Create(testcluster.NewPod("default", "trainer", "busy", nil), testcluster.NewPodTemplate(rule.Name), rule)
	o.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	o.run(0, "status turns").says("4 released", "Tests: 4 untested")

	o.run(0, "recheck first").says("A test starts once its node is idle")
	pod := o.AwaitTestPod("first")
	o.run(0, "recheck next busy")
	o.AwaitEvent("busy", v1alpha1.ReasonRechecked)
	o.AwaitCondition(rule.Name, v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonMaxHeldReached)
	o.AwaitMetric("node_readiness_waiting_nodes", map[string]string{"rule": rule.Name}, 0)
	o.run(0, "status turns").omits("failing").says("1 untested, 3 due", "2 nodes in service with a test due: busy, next")
	o.run(0, "nodes").omits("Failing").says("old Released - - Untested",
		"busy Released - - Due a test is due, and waits for the node's work to end: pod default/trainer",
		"next Released - - Due a test is due, and waits for its turn under maxHeld (1)")
	o.run(0, "explain node busy").omits("FAIL").says("due check burn-in", "pod default/trainer")
	o.run(0, "wait next busy --timeout 0").omits("failing").says("2 nodes still to be tested")
	o.run(2, "wait busy --passing --timeout 0")
	o.run(0, "doctor").omits("failing", "Limited")
	o.planning(rule).run(0, "plan -f -").omits("Failing").says("1 node now: first",
		"until the work there has ended: busy", "until the limit has room: next")
	o.reading("no-pods", "nodes", v1alpha1.Resource, "podtemplates", v1alpha1.TaskResource).run(0, "nodes").
		omits("Failing").says("busy Unknown", "next Unknown").warns("reading pods is forbidden")

	o.Must(o.EndPod(o.T.Context(), pod, 0, ""))
	o.EndTest("next", 0, "")
	o.AwaitReleased("next", rule)
	equal(o.T, "the tests", map[nodestate.Tests]int{"Passed": 2, "Untested": 1, "Due": 1},
		decode[status.Report](o.run(0, "status turns -o json")).Rules[0].Tests)
	tests := map[string]nodestate.Tests{}
	for _, node := range decode[nodes.Report](o.run(0, "nodes -o json")).Nodes {
		tests[node.Name] = node.Tests
	}
	equal(o.T, "the nodes", map[string]nodestate.Tests{"first": "Passed", "next": "Passed", "old": "Untested", "busy": "Due"}, tests)
	o.DeleteAndWait(rule)
}

func replacing(rule *harness.Rule, after time.Duration) *harness.Rule {
	rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: after}, Action: v1alpha1.DeadlineActionReplace}
	return rule
}

func testFailedTest(o operator) {
	rule := replacing(harness.NewTestRule("dcgm"), time.Hour)
	o.Create(testcluster.NewPodTemplate(rule.Name), rule, harness.NewNode("bad", rule.Name))
	o.EndTest("bad", 1, dcgmTable)
	o.AwaitEvent("bad", v1alpha1.ReasonDeadlineExceeded)
	explained := o.run(0, "explain node bad").says("double-bit ECC error",
		"not replaced, because no node has passed test burn-in with its present PodTemplate")
	equal(o.T, "the table has its columns", true, strings.Contains(explained.out.String(), strings.Split(dcgmTable, "\n")[3]))
	output := func(o operator) string {
		return decode[explain.NodeReport](o.run(0, "explain node bad -o json")).Rules[0].Requirements[0].Test.Output
	}
	equal(o.T, "the output", dcgmTable, output(o))
	o.run(2, "doctor").says("FAIL nodes: test burn-in of rule dcgm has failed on 1 node: bad")
	o.run(0, "status dcgm").says("Tests: 1 failed")
	o.planning(rule).run(0, "plan -f -").omits("Replaces").says("Spares 1 node overdue, because no node has passed")

	blind := o.reading("no-tasks", "nodes", v1alpha1.Resource, "podtemplates", "pods", "events")
	blind.run(0, "explain node bad").omits("no node has passed").says("It is unknown why the node is not replaced").
		warns("could not see the whole output")
	equal(o.T, "the output's end is on record", true, strings.Contains(output(blind), "Memory Bandwidth"))
	blind.run(0, "history bad").says("TestFailed").warns("list tasks")
	blind.run(1, "history").warns("list tasks")

	// A pass by another machine type shows that the test can pass, and not that this type can.
	other := harness.NewNode("other-type", rule.Name)
	other.Labels[corev1.LabelInstanceTypeStable] = "other"
	o.Create(other)
	o.EndTest(other.Name, 0, "")
	o.AwaitEvent("bad", v1alpha1.ReasonReplacementRequested)
	o.Create(harness.NewNode("also-bad", rule.Name))
	o.EndTest("also-bad", 1, "")
	o.AwaitEvent("also-bad", v1alpha1.ReasonDeadlineExceeded)
	o.run(0, "explain node also-bad").says("The failure of test burn-in is not confirmed",
		"not replaced, because a node of its machine type has been replaced or rebooted for test burn-in")
}

func testWorkAndVetoes(o operator) {
	rule := replacing(harness.NewRule("spare", "spare"), time.Second)
	vetoed := harness.NewNode("vetoed", rule.Name)
	vetoed.Annotations = map[string]string{v1alpha1.DoNotRepairAnnotation: "true"}
	job := testcluster.NewPod("default", "job", "working", nil)
	o.Create(job, rule, vetoed, harness.NewNode("working", rule.Name))
	o.awaitSaying(0, "explain node vetoed", "not replaced, because the node has the annotation readiness.k8s.io/do-not-repair")
	o.awaitSaying(0, "explain node working", "not replaced, because the node has work: pod default/job")
	planned := decode[plan.Report](o.planning(rule).run(0, "plan -f - -o json")).Rules[0].Nodes
	equal(o.T, "replaced", nil, planned.Replace)
	equal(o.T, "waiting", []string{"working"}, planned.ReplaceAwaitsWork)
	equal(o.T, "spared", []plan.Spared{{Node: "vetoed", Why: "the node has the annotation " + v1alpha1.DoNotRepairAnnotation}},
		planned.NotReplaced)

	blind := o.reading("no-work", "nodes", v1alpha1.Resource)
	blind.run(0, "explain node working").says("It is unknown why the node is not replaced").warns("list pods")
	blind.planning(rule).run(0, "plan -f -").omits("Replaces").says("perhaps replaced: working").warns("list pods")

	running := harness.NewTestRule("running")
	o.Create(testcluster.NewPodTemplate(running.Name), running, harness.NewNode("running", running.Name))
	o.AwaitTestPod("running")
	o.Manager.Stop()
	o.Must(o.Client.Delete(o.T.Context(), job, client.GracePeriodSeconds(0)))
	o.run(0, "explain node working").says("has its time to pass again: at most 1s")
}

// testCleanupOfTasks finds failed tests, one that runs, and a request.
func testCleanupOfTasks(o operator) {
	o.reading("half-blind", "nodes", v1alpha1.Resource, "leases").run(0, "cleanup --dry-run").
		warns("could not see whether test pods are left", "could not see whether tasks are active")
	o.run(0, "cleanup --dry-run").says("delete 3 test pods", "cancel 2 tasks")
	equal(o.T, "done", true, decode[cleanup.Report](o.run(0, "cleanup --yes -o json")).Done)
	for _, pod := range o.TestPods("") {
		equal(o.T, pod.Name+" is deleted", true, pod.DeletionTimestamp != nil)
	}
	var tasks v1alpha1.NodeReadinessTaskList
	o.Must(o.Client.List(o.T.Context(), &tasks))
	for _, t := range tasks.Items {
		equal(o.T, t.Name+" has ended", true, t.Status.Phase.Finished())
	}
	equal(o.T, "the record of a node that has failed a test", "", o.Node("bad").Annotations[v1alpha1.RecordAnnotation])
	o.run(0, "cleanup --dry-run").says("nothing to clean up")
	o.run(0, "history").says("bad dcgm canceled the controller was uninstalled")
}

func testDoctorOfTasks(o operator) {
	o.run(2, "doctor").says("ok tasks: the CRD of tasks is installed")
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nrr-manager-role"}}
	o.Update(role, func() {
		for i, rule := range role.Rules {
			if slices.Contains(rule.Resources, v1alpha1.TaskResource) {
				role.Rules[i].Verbs = []string{"get", "list", "watch", "delete"}
			}
		}
	})
	o.awaitSaying(2, "doctor", "may not create nodereadinesstasks, patch nodereadinesstasks").
		says("FAIL tasks: no test or replacement can start for 3 rules")
	o.planning(harness.NewTestRule("running")).run(0, "plan -f -").says("no test or replacement could start")
	o.DeleteAndWait(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.TaskCRDName}})
	o.awaitSaying(2, "doctor", "the CRD "+v1alpha1.TaskCRDName+" is not installed").says("apply the release's crds.yaml")
	o.run(0, "cleanup --dry-run").says("nothing to clean up")
}
