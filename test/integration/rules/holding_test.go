package rules_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestPodWaitsUntilTheNodeIsReleased(t *testing.T) {
	e := shared(t)
	node := hold(e, newRule("placing"))
	// The scheduler has its own cache. Once it has placed this pod, it knows of the taint too.
	e.Create(harness.NewNode("placing-later", "placing-later"))
	pods := map[string]*corev1.Pod{}
	await := func(pool, what string, check func(*corev1.Pod) bool) {
		if pods[pool] == nil {
			pods[pool] = testcluster.NewPod("default", pool, "", nil)
			pods[pool].Spec.NodeSelector = map[string]string{"pool": pool}
			e.Create(pods[pool])
		}
		e.Eventually(what, func() error {
			e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(pods[pool]), pods[pool]))
			return harness.Want(check(pods[pool]),
				"it is on %q, with %v", pods[pool].Spec.NodeName, pods[pool].Status.Conditions)
		})
	}
	await("placing-later", "a pod is placed on an ungated node", func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != ""
	})
	await(node, "the scheduler blames a taint", func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Reason == corev1.PodReasonUnschedulable && strings.Contains(c.Message, "untolerated taint")
		})
	})
	e.SetAgent(node, yes)
	await(node, "the pod is placed", func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node })
}

func TestContinuousHoldsExactlyWhileTheNodeFails(t *testing.T) {
	e := shared(t)
	rule := newRule("continuous")
	rule.Spec.Taint.Value = "pending"
	node := hold(e, rule)
	equal(e, "taints", []corev1.Taint{harness.TaintOf(rule)}, e.Node(node).Spec.Taints)
	for _, failing := range []corev1.ConditionStatus{no, corev1.ConditionUnknown} {
		e.SetAgent(node, yes)
		e.AwaitReleased(node, rule)
		e.SetAgent(node, failing)
		e.AwaitHeld(node, rule)
	}
	setTaints(e, node)
	e.AwaitHeld(node, rule)
}

func TestEditedConditionsAndPolicies(t *testing.T) {
	e := shared(t)
	rule := newRule("policy")
	rule.Spec.Conditions = append(rule.Spec.Conditions,
		v1alpha1.ConditionRequirement{Type: "example.com/Deadlock", RequiredStatus: no})
	node := hold(e, rule)
	e.SetAgent(node, yes)
	awaitSeen(e, rule, node, yes)
	e.Must(e.IsTainted(node, rule, true)())

	e.Update(rule, func() { rule.Spec.Conditions[1].DefaultStatus = no })
	e.AwaitReleased(node, rule)
	e.Must(e.SetConditions(t.Context(), node, testcluster.Condition("example.com/Deadlock", yes)))
	e.AwaitHeld(node, rule)
	e.Update(rule, func() { rule.Spec.ConditionPolicy = v1alpha1.ConditionPolicyAnyOf })
	e.AwaitReleased(node, rule)
	e.SetAgent(node, no)
	e.AwaitHeld(node, rule)
}

func TestBootstrapHoldsOnce(t *testing.T) {
	e := shared(t)
	rule := bootstrapRule("once")
	passing := harness.NewNode("once-passing", rule.Name)
	passing.Status.Conditions = append(passing.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
	e.Create(passing)
	node := hold(e, rule)
	marked := map[string]string{markerPrefix + string(rule.UID): `{"rule-name":"once"}`}
	awaitCounts(e, rule, 1, 1)
	equal(e, "annotations of a node that passed at first sight", marked, e.Node(passing.Name).Annotations)

	finish := e.RecordNodes()
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)
	for _, version := range finish() {
		if version.Name == node && !harness.HasTaint(version, harness.TaintOf(rule)) {
			equal(e, "annotations of each version without the taint", marked, version.Annotations)
		}
	}
	awaitSeen(e, rule, node, yes)
	e.SetAgent(node, no)
	awaitSeen(e, rule, node, no)
	e.Must(e.IsTainted(node, rule, false)())

	// A start-up taint that arrives late goes as soon as the node passes, and no sooner.
	setTaints(e, node, harness.TaintOf(rule))
	awaitCounts(e, rule, 1, 1)
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)

	e.SetAgent(node, no)
	e.DeleteAndWait(rule)
	equal(e, "annotations after the rule", nil, e.Node(node).Annotations)
	e.Create(bootstrapRule(rule.Name))
	e.AwaitHeld(node, rule)
}

func TestAdoption(t *testing.T) {
	e := shared(t)
	rule := newRule("adopt")
	added, registered := hold(e, rule), harness.TaintOf(rule)
	registered.Value = "from-the-kubelet"
	e.Create(harness.NewNode("adopt-registered", rule.Name, registered))
	e.AwaitEvent("adopt-registered", "TaintAdopted")
	equal(e, "taints", []corev1.Taint{registered}, e.Node("adopt-registered").Spec.Taints)

	// Events go out in order, so one that should not exist would be there before the last.
	e.SetAgent(added, no)
	awaitSeen(e, rule, added, no)
	e.SetAgent(added, yes)
	e.AwaitEvent(added, "TaintRemoved")
	equal(e, "adoptions of a taint that the rule added", nil, e.Events(added, "TaintAdopted"))

	node := e.Node("adopt-registered")
	e.Update(node, func() { node.Annotations[record] = "{not json" })
	e.Eventually("a lost record means adoption again", func() error {
		var adoptions int32
		for _, event := range e.Events(node.Name, "TaintAdopted") {
			adoptions += max(event.Count, 1) // A repeated event raises the count of the first.
		}
		return harness.Want(adoptions == 2, "%d adoptions, and annotations %v", adoptions, e.Node(node.Name).Annotations)
	})
	e.Relabel(node.Name, "elsewhere")
	e.AwaitReleased(node.Name, rule)
}

func TestNewRuleWritesNothingToHealthyNodes(t *testing.T) {
	e := shared(t)
	rule := newRule("healthy")
	for _, name := range e.CreatePool(rule.Name, 3) {
		e.SetAgent(name, yes)
	}
	before := e.Pool(rule.Name)
	e.Create(rule)
	awaitCounts(e, rule, 0, 3)
	equal(e, "nodes", before, e.Pool(rule.Name))
}

func TestAutoscalerPrefixesAndEffects(t *testing.T) {
	e := shared(t)
	for name, taint := range map[string]v1alpha1.Taint{
		"startup": {
			Key: "startup-taint.cluster-autoscaler.kubernetes.io/agent", Effect: corev1.TaintEffectPreferNoSchedule,
		},
		"status": {Key: "status-taint.cluster-autoscaler.kubernetes.io/agent", Effect: corev1.TaintEffectNoExecute},
	} {
		rule := newRule(name)
		rule.Spec.Taint = taint
		e.SetAgent(hold(e, rule), yes)
		e.AwaitReleased(name, rule)
	}
}

func TestLongestRuleName(t *testing.T) {
	e := shared(t)
	rule := bootstrapRule("longest")
	rule.Name = strings.Repeat("n", 253)
	e.Create(rule, harness.NewNode("longest", "longest"))
	e.AwaitHeld("longest", rule)
	contains(e, e.AwaitEvent("longest", "TaintAdded").Message, rule.Name)
	e.SetAgent("longest", yes)
	e.AwaitReleased("longest", rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	e.DeleteAndWait(rule)
	equal(e, "annotations", nil, e.Node("longest").Annotations)
}
