package plugin_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodes"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/status"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/wait"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestOnCall asks what someone who has been paged would ask. Each step removes its rules and nodes.
func TestOnCall(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	lead(e)
	for _, step := range []struct {
		name string
		test func(operator)
	}{
		{"why a pod is not Ready", testPodCauses}, {"restarts", testRestartsWriteNothing},
		{"four statuses", testFourStatuses}, {"unavailable nodes", testUnavailable}, {"new nodes", testNewNodes},
		{"stuck nodes", testStuck}, {"cycles", testCycles}, {"DNS", testDNS}, {"released JSON", testReleasedJSON},
		{"cleanup", testCleanupCancelsReplacements}, // It stops the controller.
	} {
		t.Run(step.name, func(t *testing.T) {
			o := admin(e).in(t)
			defer o.clear()
			step.test(o)
		})
	}
}

func (o operator) clear() {
	o.Must(o.Client.DeleteAllOf(o.T.Context(), &corev1.Node{}))
	var rules v1alpha1.NodeReadinessRuleList
	o.Must(o.Client.List(o.T.Context(), &rules))
	for i := range rules.Items {
		o.DeleteAndWait(&rules.Items[i])
	}
}

// waitingFor returns a rule on a pool that waits for the DaemonSet of its own name.
func waitingFor(name, pool string) *harness.Rule {
	rule := harness.NewRule(name, pool)
	rule.Spec.Conditions = nil
	rule.Spec.Checks = []v1alpha1.Check{{Name: name, DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: name}}}
	return rule
}

func testFourStatuses(o operator) {
	o.CreateInService(harness.NewNode("a-1", "a"), harness.NewNode("a-2", "a"), harness.NewNode("a-3", "a"),
		harness.NewNode("b-1", "b"), harness.NewNode("c-1", "c"))
	o.SetAgent("a-1", corev1.ConditionTrue)
	o.SetAgent("a-3", corev1.ConditionTrue)
	capped, patient := harness.NewRule("capped", "a"), harness.NewRule("patient", "b")
	capped.Spec.MaxHeld, capped.Spec.HoldAfter = new(intstr.FromInt32(1)), &metav1.Duration{Duration: time.Second}
	patient.Spec.HoldAfter = &metav1.Duration{Duration: time.Hour}
	o.Create(capped, patient)
	o.AwaitHeld("a-2", capped)
	o.SetAgent("a-3", corev1.ConditionFalse)
	o.AwaitCondition(capped.Name, v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonMaxHeldReached)

	var got []string
	for _, node := range decode[nodes.Report](o.run(0, "nodes -o json")).Nodes {
		got = append(got, fmt.Sprint(node.Name, " ", node.Status, " ", node.State))
	}
	equal(o.T, "statuses and states", []string{
		"a-1 Released Released", "a-2 Held Held", "a-3 Failing Waiting", "b-1 Failing Grace", "c-1 NotSelected Unselected",
	}, got)
	const reached = "not tainted: maxHeld (1) is reached"
	o.run(0, "nodes").says(reached, "not tainted until it has failed for 1h (holdAfter)").omits("Grace", "Waiting")
	o.run(0, "status").says("█ 1 released ░ 1 held ! 1 failing but not tainted", reached+" on a-3")
	equal(o.T, "statuses", nodestate.Tally{nodestate.Held: 1, nodestate.Failing: 1, nodestate.Unknown: 0, nodestate.Released: 1},
		decode[status.Report](o.run(0, "status capped -o json")).Rules[0].Statuses)
	o.run(0, "explain node a-3").says("Node a-3 is failing capped, but is not tainted.", "maxHeld (1) is reached.")
	o.run(0, "explain node a-1").says("Node a-1 is released.")
	o.run(0, "wait a-1 a-3").says("1 node released: a-1", "1 node failing but not tainted", reached)

	equal(o.T, "released in wait", []string{"a-1"}, decode[wait.Report](o.run(0, "wait a-1 a-3 -o json")).Released)
	equal(o.T, "released in status", 1, decode[status.Report](o.run(0, "status capped -o json")).Rules[0].Nodes.Released)
	o.run(0, "wait a-3 -o yaml").says("released: []", "failing: - held: false name: a-3")

	waiting := o.start("wait a-1 a-3 --passing")
	waiting.awaits(&waiting.errOut, "1 of 2 nodes released; a-3 is failing but not tainted")
	o.SetAgent("a-3", corev1.ConditionTrue)
	waiting.exits(0).says("2 nodes released")
	o.run(0, "release b-1 --for 1h")
	o.run(0, "nodes --rule patient").says("b-1 Failing", "not tainted: bypassed until")
}

func testUnavailable(o operator) {
	node := harness.NewNode("down", "down")
	node.Spec.Unschedulable, node.Finalizers = true, []string{"example.com/drain"}
	o.Create(harness.NewRule("down", "down"), node, harness.NewNode("up", "down"))
	o.Must(o.SetConditions(o.T.Context(), node.Name, testcluster.Condition("Ready", corev1.ConditionUnknown)))
	o.Must(o.Client.Delete(o.T.Context(), node))
	o.run(0, "explain node down").says("Deleting: the node is being deleted", "Cordoned:", "kubectl uncordon down",
		"Unreachable: the kubelet has stopped reporting")
	equal(o.T, "a healthy node", nil, decode[explain.NodeReport](o.run(0, "explain node up -o json")).Unavailable)
	o.Update(node, func() { node.Finalizers = nil })
}

func testNewNodes(o operator) {
	rule, pod := harness.NewRule("fresh", "fresh"), testcluster.NewPod("default", "waiting", "", nil)
	reserved := corev1.Taint{Key: "example.com/reserved", Effect: corev1.TaintEffectNoSchedule}
	launched := harness.NewNode("launched", "fresh")
	launched.Labels["karpenter.sh/nodepool"] = "default"
	o.CreateInService(harness.NewNode("old", "fresh"))
	o.Create(rule, pod, launched, harness.NewNode("scaled", "fresh"), harness.NewNode("reserved", "fresh", reserved))
	for _, node := range []string{"old", "launched", "scaled", "reserved"} {
		o.AwaitHeld(node, rule)
	}
	o.run(0, "explain pod waiting").omits("Cluster Autoscaler").says(
		"Karpenter has already started 1 node, still held: launched.", "1 new node, still held: scaled.",
		"Warning with this toleration the pod can start on nodes that are not ready")
	for _, cause := range decode[explain.PodReport](o.run(0, "explain pod waiting -o json")).Causes {
		equal(o.T, "whether it warns about "+cause.Taint, cause.Rule != "", cause.Warning != "")
	}
	o.Create(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "scale-up"}, Reason: "TriggeredScaleUp",
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
	})
	o.run(0, "explain pod waiting").says("Cluster Autoscaler has already started 1 node, still held: scaled.")
}

func testCleanupCancelsReplacements(o operator) {
	o.Manager.Kill()
	expireLease(o.Env)
	o.Create(harness.NewNode("doomed", "none"))
	request := testcluster.Condition(v1alpha1.NodeConditionReplacementRequested, corev1.ConditionTrue)
	o.Must(o.SetConditions(o.T.Context(), "doomed", request))
	conditions := func() (types []corev1.NodeConditionType) {
		for _, condition := range o.Node("doomed").Status.Conditions {
			types = append(types, condition.Type)
		}
		return slices.Sorted(slices.Values(types))
	}
	o.run(0, "cleanup --dry-run").says("cancel the request to replace 1 node: doomed").omits("annotations and labels")
	equal(o.T, "conditions after a dry run", []corev1.NodeConditionType{corev1.NodeReady, request.Type}, conditions())
	o.run(0, "cleanup --yes").says("Cleaned 1 node")
	equal(o.T, "conditions", []corev1.NodeConditionType{corev1.NodeReady}, conditions())
	o.run(0, "cleanup").says("nothing to clean up")
}
