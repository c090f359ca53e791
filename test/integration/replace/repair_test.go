package replace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const reboot, replace = v1alpha1.TaskActionReboot, v1alpha1.TaskActionReplace

func repairing(name string) *harness.Rule {
	rule := harness.NewRule(name, name)
	rule.Spec.Repair = &v1alpha1.Repair{
		Steps: []v1alpha1.RepairStep{v1alpha1.RepairReboot, v1alpha1.RepairReplace}, After: &metav1.Duration{Duration: time.Second},
	}
	return rule
}

// serve creates nodes that pass, and then their rule.
func serve(e *harness.Env, rule *harness.Rule, size int) (names []string) {
	var nodes []*corev1.Node
	for i := range size {
		node := harness.NewNode(fmt.Sprint(rule.Name, "-", i), rule.Name)
		node.Status.NodeInfo.BootID = "first"
		node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
		nodes = append(nodes, node)
		names = append(names, node.Name)
	}
	e.CreateInService(nodes...)
	e.Create(rule)
	e.AwaitStatus(rule.Name, "all nodes", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return s.Nodes != nil && s.Nodes.Released == int32(size)
	})
	return names
}

// asks is a check that a node has exactly these requests, or parts of them.
func asks(e *harness.Env, name string, want ...v1alpha1.TaskAction) func() error {
	return func() error {
		node := e.Node(name)
		return harness.Want(slices.Equal(marks.Requests(node), want), "it has %v and %v", marks.Requests(node), node.Annotations)
	}
}

func boot(e *harness.Env, node, bootID string) {
	_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), node,
		fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":%q}}}`, bootID))
	e.Must(err)
}

// comeBack reports that the agent is well until the node is released, which after a reboot takes a new heartbeat.
func comeBack(e *harness.Env, node string, rule *harness.Rule) {
	e.T.Helper()
	e.Eventually(node+" is released", func() error {
		e.SetAgent(node, yes)
		return e.IsTainted(node, rule, false)()
	})
}

func awaitTasks(e *harness.Env, rule *harness.Rule, action v1alpha1.TaskAction, want ...v1alpha1.TaskPhase) {
	e.T.Helper()
	e.Eventually(fmt.Sprint("the tasks to ", action, " are ", want), func() error {
		var phases []v1alpha1.TaskPhase
		for _, t := range e.TasksOf(rule, action) {
			phases = append(phases, t.Status.Phase)
		}
		return harness.Want(slices.Equal(phases, want), "they are %v", phases)
	})
}

func TestSchemaRefusesBadRepairs(t *testing.T) {
	e := shared(t)
	for words, change := range map[string]func(*v1alpha1.NodeReadinessRuleSpec){
		"must be the last step": func(s *v1alpha1.NodeReadinessRuleSpec) { slices.Reverse(s.Repair.Steps) },
		"repair.steps":          func(s *v1alpha1.NodeReadinessRuleSpec) { s.Repair.Steps = nil },
		"not both":              func(s *v1alpha1.NodeReadinessRuleSpec) { s.Deadline = replacing("").Spec.Deadline },
		"positive count":        func(s *v1alpha1.NodeReadinessRuleSpec) { s.Repair.MaxConcurrent = new(intstr.FromInt32(0)) },
		"blocks pods":           func(s *v1alpha1.NodeReadinessRuleSpec) { s.Taint.Effect = corev1.TaintEffectPreferNoSchedule },
		"needs enforcementMode": func(s *v1alpha1.NodeReadinessRuleSpec) { s.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly },
	} {
		rule := repairing("refused")
		change(&rule.Spec)
		if err := e.Client.Create(t.Context(), rule, client.DryRunAll); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("want an error with %q, and got %v", words, err)
		}
	}
}

func TestANodeIsRebootedAndReplacedIfItFailsAgain(t *testing.T) {
	e, rule := shared(t), repairing("relapse")
	node := serve(e, rule, 1)[0]
	job := testcluster.NewPod("default", "relapse-job", node, nil)
	e.Create(job)
	e.SetAgent(node, corev1.ConditionFalse)
	delayed := e.AwaitEvent(node, v1alpha1.ReasonRepairDelayed).Message
	e.Must(harness.Want(strings.Contains(delayed, "pod default/relapse-job"), "the event says %q", delayed))
	e.Must(asks(e, node)())

	e.Must(e.EndPod(t.Context(), job, 0, ""))
	e.Eventually("a reboot is requested", asks(e, node, reboot))
	e.Must(harness.Want(e.Node(node).Labels[v1alpha1.RebootRequestedLabel] == "first", "the label lacks the boot ID"))
	cordoned := e.Node(node)
	e.Update(cordoned, func() { cordoned.Spec.Unschedulable = true })
	e.Consistently("a cordon withdraws nothing", lull, asks(e, node, reboot))
	boot(e, node, "second")
	e.Eventually("the request is gone", asks(e, node))
	awaitTasks(e, rule, reboot, v1alpha1.TaskSucceeded)
	e.Update(cordoned, func() { cordoned.Spec.Unschedulable = false })
	e.Consistently("the node has its time to pass", 2*time.Second, asks(e, node))
	comeBack(e, node, rule)

	e.SetAgent(node, corev1.ConditionFalse)
	e.Eventually("a new node is requested", asks(e, node, replace))
	awaitUsed(e, rule, 1, 1)
	e.DeleteAndWait(e.Node(node))
	awaitTasks(e, rule, replace, v1alpha1.TaskSucceeded)
}

func TestStepsThatNobodyActsOnRunOut(t *testing.T) {
	e, rule := shared(t), repairing("unheard")
	rule.Spec.Repair.Timeout = &metav1.Duration{Duration: 2 * time.Second}
	node := serve(e, rule, 1)[0]
	e.SetAgent(node, corev1.ConditionFalse)
	e.AwaitEvent(node, v1alpha1.ReasonRepairExhausted)
	awaitTasks(e, rule, reboot, v1alpha1.TaskFailed)
	e.Must(asks(e, node, replace)())
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)
	e.Eventually("the request is withdrawn", asks(e, node))
}

func TestRepairsGoOneAtATimeAndPauseForASharedCause(t *testing.T) {
	e, rule := shared(t), repairing("shared")
	rule.Spec.Repair.After.Duration = 5 * time.Second // So that the nodes fail at once, on a slow machine too.
	nodes := serve(e, rule, 10)
	for _, node := range nodes[:3] {
		e.SetAgent(node, corev1.ConditionFalse)
		e.AwaitHeld(node, rule)
	}
	e.AwaitCondition(rule.Name, v1alpha1.ConditionRepairPaused, metav1.ConditionTrue, v1alpha1.ReasonManyNodesFail)
	e.Consistently("no step starts", rule.Spec.Repair.After.Duration+lull, asks(e, nodes[0]))

	e.SetAgent(nodes[2], yes)
	e.Eventually("the first is rebooted", asks(e, nodes[0], reboot))
	boot(e, nodes[0], "second")
	e.Consistently("the second waits until the first has passed", lull, asks(e, nodes[1]))
	comeBack(e, nodes[0], rule)
	e.Eventually("the second is rebooted", asks(e, nodes[1], reboot))
	e.DeleteAndWait(rule)
	e.Must(asks(e, nodes[1])())
}

func TestARebootWhileTheManagerIsDownIsNotAskedForAgain(t *testing.T) {
	t.Parallel()
	e, rule := harness.New(t, testcluster.Options{}), repairing("away")
	manager := e.RunManager()
	node := serve(e, rule, 1)[0]
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonRepairForbidden)
	grantRights(e)
	e.SetAgent(node, corev1.ConditionFalse)
	e.Eventually("a reboot is requested", asks(e, node, reboot))
	manager.Kill()
	boot(e, node, "second")
	e.RunManager()
	e.Eventually("the request is gone", asks(e, node))
	e.Consistently("the node has its time to pass", 2*time.Second, asks(e, node))
	awaitTasks(e, rule, reboot, v1alpha1.TaskSucceeded)
}
