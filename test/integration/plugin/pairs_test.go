package plugin_test

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// runPair ends the rule's next run, and returns its nodes by rank.
func (o operator) runPair(rule *harness.Rule, message string) (nodes []string) {
	o.Eventually("a run is about to start", func() error {
		for _, t := range o.TasksOf(rule, v1alpha1.TaskActionTest) {
			if t.Status.Phase == v1alpha1.TaskPending {
				nodes = []string{t.Spec.Node, t.Spec.Partner}
			}
		}
		return harness.Want(nodes != nil, "none is")
	})
	var pods []*corev1.Pod
	for _, node := range nodes {
		pod := o.AwaitTestPod(node)
		o.Must(o.SetPodStatus(o.T.Context(), pod, corev1.PodStatus{PodIP: "192.0.2.1"}))
		o.Must(o.StartPod(o.T.Context(), pod))
		pods = append(pods, pod)
	}
	o.AwaitTask(pods[0].Name, v1alpha1.TaskRunning)
	o.Must(o.EndPod(o.T.Context(), pods[0], 0, ""))
	o.Must(o.EndPod(o.T.Context(), pods[1], 0, message))
	return nodes
}

func testPairs(o operator) {
	rule := harness.NewTestRule("link")
	test := rule.Spec.Checks[0].Test
	test.Pair = &v1alpha1.Pair{SameLabels: v1alpha1.LabelKeys{"zone"}}
	test.Measurements = []v1alpha1.Measurement{{Name: "gbps", Min: "10"}}
	o.Create(testcluster.NewPodTemplate(rule.Name), rule, harness.NewNode("link-a", rule.Name))
	o.AwaitHeld("link-a", rule)
	o.run(0, "explain node link-a").says("it has no partner")
	o.planning(rule).run(0, "plan -f -").says("no possible partner under pair.sameLabels: link-a",
		"none of the rule's nodes has the label zone")

	o.Create(harness.NewNode("link-b", rule.Name))
	ranks := o.runPair(rule, "gbps=9")
	for rank, node := range ranks {
		o.AwaitEvent(node, v1alpha1.ReasonTestFailed)
		o.run(0, "explain node "+node).says("number gbps 9, on node "+ranks[1], ranks[1-rank]+" (failed)",
			"a verdict needs")
		o.run(0, "history --rule link").says("with node " + ranks[1-rank] + ": gbps 9")
	}
	o.run(0, "results link").says("link-a link-b - link-b link-a -", ranks[1]+" with "+ranks[0]+" gbps 9, want at least 10")

	// The one that passes is kept for the one that is left.
	o.Create(harness.NewNode("link-c", rule.Name))
	o.AwaitHeld("link-c", rule)
	passed := o.runPair(rule, "gbps=11")
	o.awaitSaying(0, "explain node "+passed[0], "Test burn-in is still due on").
		says("stays held while another may need it as a partner for test burn-in", "at the latest")
	o.DeleteAndWait(rule)
	o.DeleteAndWait(o.Node(ranks[1]))
	o.reading("only-tasks", "nodes", v1alpha1.TaskResource).run(0, "history "+ranks[1]).says("run 1, with node " + ranks[0])
}
