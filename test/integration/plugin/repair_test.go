package plugin_test

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/history"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func (o operator) patchStatus(node, patch string) {
	_, err := o.Clientset.CoreV1().Nodes().PatchStatus(o.T.Context(), node, []byte(patch))
	o.Must(err)
}

// testRepair stops the controller.
func testRepair(o operator) {
	rule := harness.NewRule("fix", "fix")
	var nodes []*corev1.Node
	for i := range 10 {
		node := harness.NewNode(fmt.Sprint("fix-", i), rule.Name)
		node.Status.NodeInfo.BootID = "first"
		node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, corev1.ConditionTrue))
		nodes = append(nodes, node)
	}
	o.CreateInService(nodes...)
	o.Create(rule)
	o.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	o.SetAgent("fix-0", corev1.ConditionFalse)
	o.AwaitHeld("fix-0", rule)
	repair := &v1alpha1.Repair{Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot}, After: &metav1.Duration{Duration: time.Second}}
	rule.Spec.Repair = repair
	o.planning(rule).run(0, "plan -f -").says("Reboots 1 node after 1s of failing, as far as maxConcurrent allows: fix-0",
		"may not patch nodes/status")
	job := testcluster.NewPod("default", "fix-job", "fix-0", nil)
	o.Create(job)
	o.planning(rule).run(0, "plan -f -").omits("Reboots").says("1 node to reboot, until the work there has ended: fix-0")
	o.Update(rule, func() { rule.Spec.Repair = repair })
	o.run(2, "doctor").says("FAIL repairs: rule fix can have no node rebooted or replaced")
	o.awaitSaying(0, "explain node fix-0", "may not patch nodes/status")
	o.Must(o.ApplyFiles(o.T.Context(), testcluster.RepoPath("config/components/replace/role.yaml")))

	obstaclesOfARepair(o, job)
	storyOfARepair(o, rule)
	requestsWithNoController(o, rule)
}

func obstaclesOfARepair(o operator, job *corev1.Pod) {
	o.awaitSaying(0, "explain node fix-0", "The Reboot step waits, because the node has work: pod default/fix-job").
		says("Repair step 1 of 1 (Reboot)", "If it does not pass, no step is left")
	node := o.Node("fix-0")
	o.Update(node, func() { node.Annotations["weave.works/kured-reboot-in-progress"] = "" })
	o.Must(o.Client.Delete(o.T.Context(), job, client.GracePeriodSeconds(0)))
	o.run(0, "explain node fix-0").says("Maintenance: the node has the annotation weave.works",
		"waits, because the node has the annotation weave.works")
	o.awaitSaying(2, "doctor", "rule fix does not repair 1 node: fix-0, because the node has the annotation")
	o.Update(node, func() { delete(node.Annotations, "weave.works/kured-reboot-in-progress") })
	o.awaitSaying(0, "explain node fix-0", "Reboot requested:").says("step 1 of 1 (Reboot) is requested", "waits for that until")

	o.SetAgent("fix-1", corev1.ConditionFalse)
	o.awaitSaying(0, "explain node fix-1", "repair.maxConcurrent (1) is reached, by fix-0")
	o.SetAgent("fix-2", corev1.ConditionFalse)
	o.awaitSaying(0, "explain node fix-1", "repair is paused: 3 of the rule's 10 nodes in service are failing")
	o.run(0, "status fix").says("1 requested (fix-0)", "Repair paused: 3 of")
	o.run(2, "doctor").says("rule fix has paused its repairs", "a reboot is requested, and has not begun, for 1 node: fix-0")
	o.SetAgent("fix-1", corev1.ConditionTrue)
	o.SetAgent("fix-2", corev1.ConditionTrue)
	o.patchStatus("fix-0", `{"status":{"conditions":[{"type":"`+v1alpha1.NodeConditionRebootRequested+
		`","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)
	o.run(2, "doctor").says("FAIL repairs: nobody acts on the request to reboot 1 node: fix-0", "install medik8s", "or kured")
}

func storyOfARepair(o operator, rule *harness.Rule) {
	o.patchStatus("fix-0", `{"status":{"nodeInfo":{"bootID":"second"}}}`)
	o.awaitSaying(0, "explain node fix-0", "The node has until").says("has rebooted, and has its time to pass")
	o.Update(rule, func() { rule.Spec.Repair.Timeout = &metav1.Duration{Duration: time.Second} })
	o.AwaitEvent("fix-0", v1alpha1.ReasonRepairExhausted)
	o.run(0, "explain node fix-0").says("Every step of the repair has been tried")
	o.run(2, "doctor").says("rule fix has no step of repair left for 1 node: fix-0")
	o.Eventually("the evaluation has the story", func() error {
		evaluation, reasons := &v1alpha1.NodeReadinessEvaluation{}, []string{}
		o.Must(client.IgnoreNotFound(o.Client.Get(o.T.Context(), client.ObjectKey{Name: "fix-0"}, evaluation)))
		for _, entry := range evaluation.Status.History {
			reasons = append(reasons, entry.Reason)
		}
		ends := strings.HasSuffix(fmt.Sprint(reasons), "RebootRequested NodeRebooted RepairExhausted]") &&
			strings.HasSuffix(evaluation.Status.Rules[0].Message, "Repair: no step is left")
		return harness.Want(ends, "it has %+v", evaluation.Status)
	})
	o.run(0, "history fix-0").says("RepairDelayed", "RebootRequested", "NodeRebooted", "RepairExhausted").omits("Replace")

	o.SetAgent("fix-1", corev1.ConditionFalse)
	o.awaitSaying(0, "history fix-1", "RebootTimedOut")
	o.run(2, "doctor").says("nobody has rebooted 1 node: fix-1")
	o.run(0, "history --rule fix").says("Rebooted 1 node", "fix-0 fix rebooted", "fix-1 fix failed the node did not reboot")
	equal(o.T, "replacements", nil, decode[history.FleetReport](o.run(0, "history --rule fix -o json")).Replacements)
	o.DeleteAndWait(o.Node("fix-0"))
	o.DeleteAndWait(o.Node("fix-1"))
}

func requestsWithNoController(o operator, rule *harness.Rule) {
	o.Update(rule, func() {
		rule.Spec.Repair.Timeout = nil
		rule.Spec.Repair.MaxConcurrent = new(intstr.FromInt32(2))
	})
	for i := range 2 { // So that two may fail without a pause.
		o.Create(harness.NewNode(fmt.Sprint("fix-new-", i), rule.Name))
		o.SetAgent(fmt.Sprint("fix-new-", i), corev1.ConditionTrue)
	}
	for _, node := range []string{"fix-3", "fix-4"} {
		o.SetAgent(node, corev1.ConditionFalse)
		o.AwaitEvent(node, v1alpha1.ReasonRebootRequested)
	}
	o.Manager.Stop()
	o.Create(harness.NewRule("other", "fix"))
	o.run(0, "release --rule other --for 1h").omits("canceled")
	o.run(0, "release fix-3 --for 1h").says("node/fix-3 canceled the request to reboot it")
	equal(o.T, "the requests of fix-3", nil, marks.Requests(o.Node("fix-3")))
	o.run(0, "cleanup --yes").says("cancel the request to reboot 1 node: fix-4")
	equal(o.T, "the requests of fix-4", nil, marks.Requests(o.Node("fix-4")))
}
