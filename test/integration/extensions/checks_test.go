package extensions_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestNodeCreatedAgainInheritsNothing(t *testing.T) {
	e := shared(t)
	rule := checkRule("reborn", csiCheck(), sliceCheck("reborn.example.com", 1))
	byPod := checkRule("reborn-pod", podsCheck("reborn"))
	byPod.Spec.NodeSelector = rule.Spec.NodeSelector
	e.Create(byPod)
	old := join(e, rule)
	e.AwaitHeld(old.Name, rule)
	driver := csiNode(old, "csi.example.com")
	e.Create(driver, slice(old, "reborn.example.com", 5, 1))
	pod := runPod(e, appPod("reborn", old.Name, "reborn"), yes)
	e.AwaitReleased(old.Name, rule)
	e.AwaitReleased(old.Name, byPod)

	time.Sleep(time.Until(pod.CreationTimestamp.Add(time.Second))) // Creation times are whole seconds.
	e.DeleteAndWait(old)
	node := harness.NewNode(old.Name, rule.Name)
	e.Create(node)
	awaitUnmet(e, byPod, node.Name, "older than the node", true)
	awaitUnmet(e, rule, node.Name, "has not registered", true)
	awaitUnmet(e, rule, node.Name, "0 of 1", true)
	e.DeleteAndWait(driver)
	e.Create(csiNode(node, "csi.example.com"), slice(node, "reborn.example.com", 1, 1))
	e.AwaitReleased(node.Name, rule)
	e.AwaitReleased(node.Name, byPod)
	notBefore(e, node.CreationTimestamp.Add(30*time.Second))
}

func TestDaemonSet(t *testing.T) {
	e := shared(t)
	agent, rule := testcluster.NewDaemonSet("default", "cni", anyTaint), checkRule("cni", daemonSetCheck("cni"))
	e.Create(agent, rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	e.Create(harness.NewNode("cni", "cni"))
	awaitWords(e, "cni", v1alpha1.ReasonTaintAdded, "no pod of DaemonSet default/cni")
	e.AwaitMetric("node_readiness_blocked_nodes", map[string]string{"rule": "cni", "kind": "check", "name": "agent"}, 1)

	runPod(e, appPod("cni-lookalike", "cni", "cni"), yes)
	runPod(e, testcluster.NewDaemonPod(agent, "elsewhere"), yes)
	pod := runPod(e, testcluster.NewDaemonPod(agent, "cni"), no)
	awaitUnmet(e, rule, "cni", "pod cni-cni is Running but not Ready", true)
	e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
	e.AwaitReleased("cni", rule)
	awaitGauge(e, rule, "blocked_nodes", 0)

	e.Must(e.Client.Delete(t.Context(), pod)) // With no kubelet, it stays terminating.
	awaitUnmet(e, rule, "cni", "pod cni-cni is terminating", true)
	awaitWords(e, "cni", v1alpha1.ReasonTaintAdded, "pod cni-cni is terminating")
}

func TestIfEligible(t *testing.T) {
	e := shared(t)
	agent := testcluster.NewDaemonSet("default", "eligible", anyTaint)
	rule := checkRule("eligible", daemonSetCheck("eligible"))
	spec := &agent.Spec.Template.Spec
	spec.NodeSelector = map[string]string{"gpu": "yes"}
	e.Create(agent)
	node := join(e, rule)
	awaitUnmet(e, rule, node.Name, "no pod", true)
	e.Update(rule, func() { rule.Spec.Checks[0].DaemonSet.IfEligible = true })
	e.AwaitReleased(node.Name, rule)
	e.Update(node, func() { node.Labels["gpu"] = "yes" })
	e.AwaitHeld(node.Name, rule)
	e.Update(agent, func() {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: "zone", Operator: corev1.NodeSelectorOpExists},
		}}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{term},
			},
		}}
	})
	e.AwaitReleased(node.Name, rule)
}

func TestPods(t *testing.T) {
	e := shared(t)
	rule := checkRule("falco", podsCheck("falco"))
	node := join(e, rule)
	runPod(e, appPod("falco-other-app", node.Name, "other"), yes)
	runPod(e, testcluster.NewPod("kube-system", "falco", node.Name, map[string]string{"app": "falco"}), yes)
	runPod(e, appPod("falco-1", node.Name, "falco"), no)
	awaitUnmet(e, rule, node.Name, "pod falco-1 is Running but not Ready", true)
	pod := runPod(e, appPod("falco-2", node.Name, "falco"), yes)
	e.AwaitReleased(node.Name, rule)
	e.Update(pod, func() { pod.Labels["app"] = "other" })
	e.AwaitHeld(node.Name, rule)
}

func TestCSIDriver(t *testing.T) {
	e := shared(t)
	rule := checkRule("csi", csiCheck())
	node := join(e, rule)
	drivers := csiNode(node, "other.example.com")
	e.Create(drivers)
	awaitUnmet(e, rule, node.Name, "csi.example.com has not registered", true)
	e.Update(drivers, func() {
		drivers.Spec.Drivers = append(drivers.Spec.Drivers, csiNode(node, "csi.example.com").Spec.Drivers...)
	})
	e.AwaitReleased(node.Name, rule)
	e.DeleteAndWait(drivers)
	awaitWords(e, node.Name, v1alpha1.ReasonTaintAdded, "csi.example.com has not registered")
}

func TestAllocatable(t *testing.T) {
	e := shared(t)
	rule := checkRule("gpus", check{Name: "gpus", Allocatable: &v1alpha1.AllocatableCheck{Resource: "nvidia.com/gpu"}})
	node := join(e, rule)
	awaitUnmet(e, rule, node.Name, "0 of 1 nvidia.com/gpu", true)
	patchStatus(e, node.Name, `{"allocatable":{"nvidia.com/gpu":"7"}}`)
	e.AwaitReleased(node.Name, rule)
	e.Update(rule, func() { rule.Spec.Checks[0].Allocatable.Min = new(resource.MustParse("8")) })
	awaitUnmet(e, rule, node.Name, "7 of 8 nvidia.com/gpu", true)
	awaitWords(e, node.Name, v1alpha1.ReasonTaintAdded, "7 of 8 nvidia.com/gpu")
	patchStatus(e, node.Name, `{"allocatable":{"nvidia.com/gpu":"8"}}`)
	e.AwaitReleased(node.Name, rule)
}

func TestResourceSlice(t *testing.T) {
	e := shared(t)
	const driver = "dra.example.com"
	rule := checkRule("dra", sliceCheck(driver, 4))
	node := join(e, rule)
	e.Create(slice(node, "other.example.com", 1, 4), slice(node, driver, 1, 3))
	awaitUnmet(e, rule, node.Name, "3 of 4 devices", true)
	second := slice(node, driver, 1, 1)
	second.Spec.Pool.Name = "second"
	e.Create(second)
	e.AwaitReleased(node.Name, rule)
	e.Create(slice(node, driver, 2, 1)) // It outdates the other slice of its pool.
	awaitWords(e, node.Name, v1alpha1.ReasonTaintAdded, "2 of 4 devices")
	e.Update(rule, func() { rule.Spec.Checks[0].ResourceSlice.MinDevices = nil })
	e.AwaitReleased(node.Name, rule)
}

func TestResourceSlicesThatAreHalfRenewed(t *testing.T) {
	e := shared(t)
	const driver = "halves.example.com"
	rule := checkRule("halves", sliceCheck(driver, 8))
	node := join(e, rule)
	e.AwaitHeld(node.Name, rule)
	publish := func(generation int64, devices int) {
		half := slice(node, driver, generation, devices)
		half.Spec.Pool.ResourceSliceCount = 2
		e.Create(half)
	}
	publish(1, 4)
	publish(1, 4)
	e.AwaitReleased(node.Name, rule)
	publish(2, 4)
	awaitUnmet(e, rule, node.Name, "is publishing their pool again", false)
	publish(2, 3)
	awaitUnmet(e, rule, node.Name, "7 of 8 devices", true)
}

func TestExpression(t *testing.T) {
	e := shared(t)
	rule := checkRule("cel", check{Name: "kernel", Expression: `node.status.nodeInfo.kernelVersion.startsWith("6.") &&
		!node.status.exists(f, f == "images") && !node.metadata.exists(f, f == "managedFields")`})
	node := join(e, rule)
	awaitUnmet(e, rule, node.Name, "is false", true)
	patchStatus(e, node.Name, `{"nodeInfo":{"kernelVersion":"6.1"},"images":[{"names":["a"]}]}`)
	e.AwaitReleased(node.Name, rule)

	// These fail, and are not unknown: they taint a node in service.
	endless := strings.Repeat("[0,1,2,3,4,5,6,7,8,9].all(x, ", 12) + "x >= 0" + strings.Repeat(")", 12)
	failures := map[string]string{`node.metadata.labels.zone == "a"`: "no such key: zone", endless: "cost limit"}
	for expression, words := range failures {
		e.Update(rule, func() { rule.Spec.Checks[0].Expression = expression })
		awaitUnmet(e, rule, node.Name, words, true)
		awaitWords(e, node.Name, v1alpha1.ReasonTaintAdded, words)
		e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
		e.Update(rule, func() { rule.Spec.Checks[0].Expression = "true" })
		e.AwaitReleased(node.Name, rule)
	}
}
