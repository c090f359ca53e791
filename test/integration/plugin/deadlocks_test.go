package plugin_test

import (
	"regexp"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// backdate makes it as if a node had been held for a while.
func (o operator) backdate(name string, held time.Duration) {
	node, since := o.Node(name), strconv.FormatInt(time.Now().Add(-held).UnixMilli(), 36)
	o.Update(node, func() {
		node.Annotations[v1alpha1.RecordAnnotation] = regexp.MustCompile(` stuck \w+"`).
			ReplaceAllString(node.Annotations[v1alpha1.RecordAnnotation], ` stuck `+since+`"`)
	})
}

func testStuck(o operator) {
	rule, cordoned := harness.NewRule("stuck", "stuck"), harness.NewNode("cordoned", "stuck")
	cordoned.Spec.Unschedulable = true
	o.CreateInService(cordoned, harness.NewNode("stuck", "stuck"), harness.NewNode("healthy", "stuck"))
	o.SetAgent("healthy", corev1.ConditionTrue) // So no limit applies, and the cordoned node takes no place.
	o.SetAgent("stuck", corev1.ConditionFalse)
	o.Create(rule)
	o.AwaitHeld("stuck", rule)
	o.AwaitHeld("cordoned", rule)
	o.backdate("stuck", 5*time.Minute)
	o.backdate("cordoned", time.Hour)
	o.run(0, "doctor").says("no node is stuck")
	o.backdate("stuck", 12*time.Minute)
	o.run(2, "doctor").says("FAIL nodes: rule stuck has held 1 node (stuck) for up to 12m: " +
		"condition example.com/AgentReady: is False, want True Fix: run 'kubectl readiness explain node stuck'")

	o.backdate("stuck", 5*time.Minute)
	o.Update(rule, func() { rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Minute}} })
	o.run(2, "doctor").says("rule stuck has held 1 node (stuck)", "overdue")
}

func testCycles(o operator) {
	// Each agent tolerates the taints of its own rule and of the later ones, so they start in this order.
	order := []string{"first", "second", "third"}
	agents := map[string]*appsv1.DaemonSet{}
	tolerating := func(rules ...string) (tolerations []corev1.Toleration) {
		for _, rule := range rules {
			tolerations = append(tolerations, corev1.Toleration{Key: v1alpha1.TaintPrefix + rule, Operator: "Exists"})
		}
		return tolerations
	}
	tolerate := func(agent string, rules ...string) {
		o.Update(agents[agent], func() { agents[agent].Spec.Template.Spec.Tolerations = tolerating(rules...) })
	}
	for i, name := range order {
		agents[name] = testcluster.NewDaemonSet("default", name, tolerating(order[i:]...)...)
		o.Create(agents[name], waitingFor(name, "chain"))
	}
	o.run(0, "doctor").says("ok agents")
	tolerate("first", "first", "third")
	o.run(2, "doctor").says("2 rules wait for each other") // Before the pool has a node.

	// Until then, the selectors tell whether an agent will run there.
	first := o.Rule("first")
	o.Update(first, func() { first.Spec.Checks[0].DaemonSet.IfEligible = true })
	runsOn := func(nodes map[string]string) {
		o.Update(agents["first"], func() { agents["first"].Spec.Template.Spec.NodeSelector = nodes })
	}
	runsOn(map[string]string{"pool": "other"})
	o.run(0, "doctor").says("ok agents")
	runsOn(map[string]string{"zone": "a"})
	o.run(0, "doctor").says("WARN agents: 2 rules wait for each other", "if it runs on the rule's nodes")
	runsOn(map[string]string{"pool": "chain"})
	o.run(2, "doctor").says("FAIL agents: 2 rules wait for each other")

	o.Create(harness.NewNode("chain", "chain"))
	o.run(2, "doctor").says("2 rules wait for each other", "let one agent start first").omits("rule third waits")
	tolerate("first", "first", "second")
	tolerate("third", "third", "first")
	o.run(2, "doctor").says("3 rules wait for each other").warns("found 1 problem")

	// An agent that does not run on the node is no part of a cycle there.
	o.Update(agents["third"], func() { agents["third"].Spec.Template.Spec.NodeSelector = map[string]string{"pool": "x"} })
	o.run(0, "doctor").says("ok agents")
}

func testDNS(o operator) {
	labels := map[string]string{"k8s-app": "kube-dns"}
	dns := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "coredns"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: testcluster.NewPod("", "", "", nil).Spec,
			},
		},
	}
	rule := harness.NewRule("mesh", "mesh")
	reserved := corev1.Taint{Key: "example.com/reserved", Effect: corev1.TaintEffectNoSchedule}
	o.Create(dns, harness.NewNode("reserved", "none", reserved))
	o.run(0, "doctor").says("ok dns")
	o.Create(rule, harness.NewNode("mesh", "mesh"))
	o.SetAgent("mesh", corev1.ConditionFalse)
	o.AwaitHeld("mesh", rule)
	o.run(0, "doctor").says("WARN dns: Deployment kube-system/coredns cannot be scheduled on any node",
		"Fix: add {key: readiness.k8s.io/mesh,")
	o.Create(harness.NewNode("open", "none"))
	o.run(0, "doctor").says("ok dns")
	o.DeleteAndWait(dns)
}
