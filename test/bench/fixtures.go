package main

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func nodeName(i int) string { return fmt.Sprintf("node-%05d.region-1.example.internal", i) }

func taintOf(rule int) corev1.Taint {
	return corev1.Taint{
		Key: fmt.Sprintf("%sagent-%d", v1alpha1.TaintPrefix, rule), Effect: corev1.TaintEffectNoSchedule,
	}
}

func conditionOf(rule int) string { return fmt.Sprintf("example.com/Agent%dReady", rule) }

func conditions(rules int, status corev1.ConditionStatus) []corev1.NodeCondition {
	all := make([]corev1.NodeCondition, rules)
	for i := range all {
		all[i] = testcluster.Condition(conditionOf(i), status)
		all[i].Reason = "Probed"
	}
	return all
}

// newNode returns a node of production size, with 20 labels and 50 images, on which no rule passes.
func newNode(i, rules int) *corev1.Node {
	node := testcluster.NewNode(nodeName(i), map[string]string{"pool": "bench"})
	for label := len(node.Labels); label < 20; label++ {
		node.Labels[fmt.Sprintf("topology.example.com/label-%d", label)] = fmt.Sprintf("value-%d", i%(label+1))
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(node.Name)))
	node.Annotations = map[string]string{
		"node.alpha.kubernetes.io/ttl": "300", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
	}
	node.Spec.ProviderID = "example:///region-1/" + id[:17]
	node.Status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeHostName, Address: node.Name}, {Type: corev1.NodeInternalDNS, Address: node.Name},
	}
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		MachineID: id[:32], SystemUUID: id[:36], BootID: id[28:], KernelVersion: "6.12.0", OSImage: "Example Linux 1",
		ContainerRuntimeVersion: "containerd://2.1.0", KubeletVersion: "v1.34.0",
		OperatingSystem: "linux", Architecture: "amd64",
	}
	for _, pressure := range []string{"MemoryPressure", "DiskPressure", "PIDPressure"} {
		condition := testcluster.Condition(pressure, corev1.ConditionFalse)
		condition.Reason, condition.Message = "KubeletHasNo"+pressure, "kubelet has no "+pressure
		node.Status.Conditions = append(node.Status.Conditions, condition)
	}
	node.Status.Conditions = append(node.Status.Conditions, conditions(rules, corev1.ConditionFalse)...)
	for image := range 50 {
		name := fmt.Sprintf("registry.example.com/team/image-%d", image)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
			Names:     []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.2.3"},
			SizeBytes: 100_000_000,
		})
	}
	return node
}

// newRule lifts the default limit, as a roll-out must taint every node before any has passed.
func newRule(i int) *v1alpha1.NodeReadinessRule {
	return &v1alpha1.NodeReadinessRule{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("agent-%d", i)},
		Spec: v1alpha1.NodeReadinessRuleSpec{
			NodeSelector:    v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": "bench"}},
			EnforcementMode: v1alpha1.EnforcementModeContinuous,
			Taint:           v1alpha1.Taint{Key: taintOf(i).Key, Effect: taintOf(i).Effect},
			MaxHeld:         new(intstr.FromString("100%")),
			Conditions: []v1alpha1.ConditionRequirement{
				{Type: conditionOf(i), RequiredStatus: corev1.ConditionTrue},
			},
		},
	}
}
