package faults_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// The cases run in turn, because a new rule has every node decided again, which would hide a missed change.
func TestUnusualNodes(t *testing.T) {
	e := own(t)
	e.RunManager()
	t.Run("a rule selects on the overdue label", func(t *testing.T) { selectOverdue(e.For(t)) })
	t.Run("a clock is fast at a reboot", func(t *testing.T) { rebootWithClock(e.For(t), "fast", 3*time.Minute) })
	t.Run("a clock is slow at a reboot", func(t *testing.T) { rebootWithClock(e.For(t), "slow", -3*time.Minute) })
	t.Run("a clock is fast, and heartbeats stop", func(t *testing.T) { stopFastHeartbeats(e.For(t)) })
	t.Run("annotations have no room for the record", func(t *testing.T) { holdFullNode(e.For(t)) })
	t.Run("annotations have no room for a marker", func(t *testing.T) { releaseFullNode(e.For(t)) })
}

func selectOverdue(e *harness.Env) {
	first, second := harness.NewRule("overdue", "overdue"), harness.NewRule("on-overdue", "overdue")
	first.Spec.Deadline = &v1alpha1.Deadline{After: *span(2 * time.Second)}
	second.Spec.NodeSelector.MatchLabels[v1alpha1.OverdueLabel] = "true"
	second.Spec.Conditions[0].Type = "example.com/Never"
	nodes := e.CreatePool(first.Name, 10)
	e.Create(harness.Unlimited(second), harness.Unlimited(first))
	e.AwaitTainted(first.Name, second, nodes...)
	for _, node := range nodes {
		e.SetAgent(node, yes)
	}
	e.AwaitTainted(first.Name, second)
}

// beatAt reports a ready agent, with a heartbeat by the node's own clock.
func beatAt(e *harness.Env, node string, clock time.Time) {
	condition := testcluster.Condition(harness.AgentReady, yes)
	condition.LastHeartbeatTime.Time = clock
	e.Must(e.SetConditions(e.T.Context(), node, condition))
}

func rebootWithClock(e *harness.Env, name string, skew time.Duration) {
	rule, node := harness.NewRule(name, name), harness.NewNode(name, name)
	rule.Spec.EnforcementMode, rule.Spec.RearmOnReboot = v1alpha1.EnforcementModeBootstrapOnly, true
	node.Status.NodeInfo.BootID = "first"
	e.Create(rule, node)
	e.AwaitHeld(name, rule)
	clock := time.Now().Add(skew)
	beatAt(e, name, clock)
	e.AwaitReleased(name, rule)

	history := e.RecordTaint(name, rule)
	_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), name,
		[]byte(`{"status":{"nodeInfo":{"bootID":"second"}}}`))
	e.Must(err)
	history.Next()
	e.Consistently("the heartbeat from before the reboot does not count", time.Second, e.IsTainted(name, rule, true))
	beatAt(e, name, clock.Add(time.Second))
	history.Next()
}

func stopFastHeartbeats(e *harness.Env) {
	const age = 3 * time.Second
	rule := harness.NewRule("stopping", "stopping")
	rule.Spec.Conditions[0].MaxHeartbeatAge = span(age)
	e.Create(rule, harness.NewNode(rule.Name, rule.Name))
	e.AwaitHeld(rule.Name, rule)
	history, sent := e.RecordTaint(rule.Name, rule), time.Now()
	beatAt(e, rule.Name, sent.Add(2*harness.Patience))
	history.Next()
	e.Must(history.Next().NotBefore(sent.Add(age)))
}

// fill pads a node's annotations, until they are this many bytes short of their limit.
func fill(node *corev1.Node, room int) {
	const key = "example.com/padding"
	delete(node.Annotations, key)
	used := len(key)
	for name, value := range node.Annotations {
		used += len(name) + len(value)
	}
	padding := strings.Repeat("x", validation.TotalAnnotationSizeLimitB-used-room)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, padding)
}

func awaitNoRoom(e *harness.Env, rule *harness.Rule) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, "what it could not store", func(s status) bool {
		return strings.Contains(fmt.Sprint(s.Conditions, s.FailedNodes), "annotations")
	})
}

func holdFullNode(e *harness.Env) {
	rule, node := harness.NewRule("full", "full"), harness.NewNode("full", "full")
	fill(node, 50)
	e.Create(rule, node)
	e.AwaitHeld(node.Name, rule)
	awaitNoRoom(e, rule)
	e.SetAgent(node.Name, yes)
	e.AwaitReleased(node.Name, rule)
	e.SetAgent(node.Name, no)
	e.AwaitHeld(node.Name, rule)

	e.Update(node, func() { fill(node, 10_000) })
	e.Eventually("the record is written once it has room", func() error {
		return harness.Want(e.Node(node.Name).Annotations[v1alpha1.RecordAnnotation] != "", "there is none")
	})
	awaitEnforced(e, rule)
}

func releaseFullNode(e *harness.Env) {
	rule := harness.NewRule("unmarked", "unmarked")
	rule.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	node := harness.NewNode(rule.Name, rule.Name, harness.TaintOf(rule))
	node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
	fill(node, 20)
	e.Create(rule, node)
	e.AwaitReleased(node.Name, rule)
	awaitNoRoom(e, rule)
}
