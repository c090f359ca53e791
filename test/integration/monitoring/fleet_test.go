//go:build e2e

package monitoring

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

var aSecond = metav1.Duration{Duration: time.Second}

// fleetRules has those with measurements, pairs, retests and repair.
func fleetRules() []*harness.Rule {
	mend, burnt := harness.NewRule("mend", "mend"), harness.NewTestRule("burnt")
	spent, shared := harness.NewRule("spent", "spent"), harness.NewRule("shared", "shared")
	for _, rule := range []*harness.Rule{mend, burnt, spent, shared} {
		rule.Spec.Repair = &v1alpha1.Repair{
			Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot, v1alpha1.RepairReplace}, After: &aSecond,
		}
	}
	mend.Spec.Quarantine = &v1alpha1.Quarantine{Failures: 1}
	mend.Spec.Deadline = &v1alpha1.Deadline{After: aSecond}
	mend.Spec.Repair.MaxReplacements = new(int32(1))
	spent.Spec.Repair.Timeout = &aSecond
	burnt.Spec.Checks[0].Test.Measurements = []v1alpha1.Measurement{{Name: "tflops", Min: "500"}}

	fabric, stale, busy := harness.NewTestRule("fabric"), harness.NewTestRule("stale"), harness.NewTestRule("busy")
	fabric.Spec.Checks[0].Test.Pair = &v1alpha1.Pair{}
	stale.Spec.Checks[0].Test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: time.Hour}}
	busy.Spec.Checks[0].Test.Retest = &v1alpha1.Retest{Every: &aSecond}
	return []*harness.Rule{mend, burnt, spent, shared, fabric, stale, busy}
}

func healthyNode(name, pool string) *corev1.Node {
	node := harness.NewNode(name, pool)
	node.Status.NodeInfo.BootID = "first"
	node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, corev1.ConditionTrue))
	return node
}

// createFleet comes before the rules, so that its nodes are in service.
func createFleet(e *harness.Env) {
	e.CreateInService(healthyNode("mend", "mend"), healthyNode("spent", "spent"), healthyNode("shared-0", "shared"),
		healthyNode("shared-1", "shared"), healthyNode("busy", "spare"), healthyNode("stale", "spare"))
}

// bindTest stands in for the scheduler, and returns the node's next test pod.
func bindTest(e *harness.Env, node string) *corev1.Pod {
	var pods []corev1.Pod
	e.Eventually("a test on "+node+" has a pod", func() error {
		pods = slices.DeleteFunc(e.TestPods(node), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
		return harness.Want(len(pods) > 0, "not yet")
	})
	binding := &corev1.Binding{Target: corev1.ObjectReference{Kind: "Node", Name: node}}
	binding.Name = pods[0].Name
	e.Must(e.Clientset.CoreV1().Pods(pods[0].Namespace).Bind(e.T.Context(), binding, metav1.CreateOptions{}))
	return e.AwaitTestPod(node)
}

func measure(e *harness.Env, node string, tflops int) {
	e.Create(healthyNode(node, "burnt"))
	e.Must(e.EndPod(e.T.Context(), bindTest(e, node), 0, fmt.Sprintf("tflops=%d\nundeclared=1", tflops)))
}

// awaitQuiet waits until both jobs show a state, which must raise no alert.
func (p prometheus) awaitQuiet(states ...string) {
	p.T.Helper()
	for _, state := range states {
		p.awaitSeries("node_readiness_"+state, 2)
	}
	p.awaitAlerts()
}

func (p prometheus) repairQuietly(rules map[string]*harness.Rule) {
	e := p.Env
	e.SetAgent("mend", corev1.ConditionFalse)
	p.awaitQuiet(`repair_nodes{rule="mend", state="reboot_requested"} == 1`,
		`quarantined_nodes{rule="mend"} == 1`, `overdue_nodes{rule="mend"} == 1`)
	_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), "mend",
		[]byte(`{"status":{"nodeInfo":{"bootID":"second"}}}`))
	e.Must(err)
	p.awaitQuiet(`repair_nodes{rule="mend", state="recovering"} == 1`)
	e.SetAgent("mend", corev1.ConditionTrue)
	e.AwaitReleased("mend", rules["mend"])
	e.SetAgent("mend", corev1.ConditionFalse)
	p.awaitQuiet(`repair_nodes{rule="mend", state="replace_requested"} == 1`, `replacements_left{rule="mend"} == 0`)
	e.DeleteAndWait(e.Node("mend"))
	p.awaitQuiet(`rule_matched_nodes{rule="mend"} == 0`)

	measure(e, "burnt-0", 610)
	measure(e, "burnt-1", 480)
	p.awaitQuiet(`repair_nodes{rule="burnt", state="reboot_requested"} == 1`, `test_failed_nodes{rule="burnt"} == 1`,
		`test_measurement_sum{rule="burnt", name="tflops"} == 1090`)
	p.awaitSeries(`node_readiness_test_measurement_count`, 2)
}

func (p prometheus) failPairQuietly(rule *harness.Rule) {
	e := p.Env
	e.Create(harness.NewNode("fabric-0", "fabric"), harness.NewNode("fabric-1", "fabric"))
	e.Eventually("the pair has a task", func() error {
		return harness.Want(len(e.TasksOf(rule, v1alpha1.TaskActionTest)) > 0, "not yet")
	})
	run := e.TasksOf(rule, v1alpha1.TaskActionTest)[0].Spec
	var pods []*corev1.Pod
	for rank, node := range []string{run.Node, run.Partner} {
		pods = append(pods, bindTest(e, node))
		e.Must(e.SetPodStatus(e.T.Context(), pods[rank], corev1.PodStatus{PodIP: fmt.Sprint("192.0.2.", rank+1)}))
		e.Must(e.StartPod(e.T.Context(), pods[rank]))
	}
	p.awaitQuiet(`test_running_nodes{rule="fabric"} == 2`)
	for _, pod := range pods {
		e.Must(e.EndPod(e.T.Context(), pod, 1, "the link is down"))
	}
	e.AwaitEvent(run.Node, v1alpha1.ReasonTestFailed)
	p.awaitQuiet(`test_runs_total{rule="fabric", result="failed"} == 1`, `test_running_nodes{rule="fabric"} == 0`)
}

// stayBusyQuietly also shows that the counts of retests do not write the rule.
func (p prometheus) stayBusyQuietly() {
	e := p.Env
	job := testcluster.NewPod("default", "job", "busy", nil)
	e.Create(job)
	e.Relabel("busy", "busy")
	e.AwaitStatus("busy", "the node", func(s v1alpha1.NodeReadinessRuleStatus) bool { return s.Nodes.Matched == 1 })
	p.awaitQuiet(`retest_nodes{rule="busy", state="never_tested", waits_for="work"} == 1`)
	version := e.Rule("busy").ResourceVersion
	e.Must(e.EndPod(e.T.Context(), job, 0, ""))
	e.Must(e.EndPod(e.T.Context(), bindTest(e, "busy"), 0, ""))
	p.awaitSeries(`node_readiness_retest_nodes{rule="busy", state="overdue", waits_for="test"} == 1`, 2)
	e.Create(testcluster.NewPod("default", "next-job", "busy", nil))
	p.awaitQuiet(`retest_nodes{rule="busy", state="overdue", waits_for="work"} == 1`)
	e.Must(harness.Want(e.Rule("busy").ResourceVersion == version, "the rule was written"))
}

// neglectFleet has nobody act on a request or schedule a retest, and a whole pool fail.
func neglectFleet(e *harness.Env) {
	for _, node := range []string{"shared-0", "shared-1", "spent"} {
		e.SetAgent(node, corev1.ConditionFalse)
	}
	e.Relabel("stale", "stale")
}
