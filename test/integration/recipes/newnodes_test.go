//go:build e2e

package recipes

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// story is one recipe's stack, and what its rule must notice.
type story struct {
	components []*component
	labels     map[string]string
	// faults must each keep a new node held.
	faults []fault
	// reboots says that each fault that is not silent must keep a rebooted node held too.
	reboots bool
	// own is run in place of the test of faults.
	own func(*site)
}

func inPool(name string) map[string]string { return map[string]string{"example.com/pool": name} }

func withGPUs(more ...*component) []*component { return slices.Concat(gpuBase, more) }

func down(components ...*component) (faults []fault) {
	for _, c := range components {
		faults = append(faults, fault{component: c})
	}
	return faults
}

var stories = map[string]story{
	"cilium": {components: []*component{ciliumOperator, cilium}, faults: down(cilium), reboots: true},
	"istio-ambient": {
		components: []*component{coreDNS, istiod, istioCNI, ztunnel}, faults: down(istioCNI, ztunnel), reboots: true,
	},
	"ebs-csi": {
		components: []*component{ebsNode}, faults: append(down(ebsNode), fault{ebsNode, true}), reboots: true,
	},
	"falco":                 {components: []*component{coreDNS, falco}, faults: down(falco), reboots: true},
	"node-problem-detector": {components: []*component{detector}, faults: down(detector)},
	"node-critical": {
		components: []*component{networkAgent, scanner}, faults: down(networkAgent, scanner), reboots: true,
	},
	"nvidia-gpu-operator": {
		components: withGPUs(validator, devicePlugin), labels: inPool("gpu"),
		faults: append(down(validator), fault{devicePlugin, true}), reboots: true,
	},
	"nvidia-dra": {components: withGPUs(draPlugin), labels: inPool("gpu-dra"), faults: []fault{{draPlugin, true}}},
	"gpu-burn-in": {
		components: withGPUs(devicePlugin), labels: inPool("gpu"), faults: down(devicePlugin, testPod),
	},
	"gpu-throughput": {
		components: withGPUs(devicePlugin), labels: inPool("gpu"), own: testSlowNode(7, "tflops=700", "tflops=595"),
	},
	"nccl-all-reduce": {
		components: withGPUs(devicePlugin), labels: inPool("gpu"), own: testSlowNode(4, "busbw=11.2", "busbw=0.4"),
	},
	"network-throughput": {labels: inPool("batch"), own: testSlowNode(6, "mbps=9400", "mbps=94")},
	"gpu-pool":           {components: withGPUs(devicePlugin), labels: inPool("gpu"), own: testGPUPool},
	"disk-smoke-test":    {labels: inPool("storage"), faults: down(testPod)},
	"image-pre-pull":     {labels: inPool("inference"), faults: down(testPod)},
	"karpenter": {
		components: []*component{networkAgent, deviceDriver}, faults: down(networkAgent, deviceDriver),
		labels: map[string]string{"karpenter.sh/nodepool": "default"},
	},
	"replace-nodes": {components: []*component{networkAgent}, labels: inPool("workers"), faults: down(networkAgent)},

	"repair-medik8s":     {components: []*component{detector}, labels: inPool("workers"), faults: down(detector, testPod)},
	"repair-kured":       {components: []*component{detector}, labels: inPool("workers"), faults: down(detector, testPod)},
	"repair-cluster-api": {components: []*component{detector}, labels: inPool("workers"), faults: down(detector)},
	"repair-karpenter": {
		components: []*component{networkAgent, deviceDriver}, faults: down(networkAgent, deviceDriver),
		labels: map[string]string{"karpenter.sh/nodepool": "default"},
	},
}

// stackOf returns the stack of several recipes on the same nodes.
func stackOf(recipes ...string) stack {
	st := stack{recipes: recipes}
	for _, recipe := range recipes {
		for _, c := range stories[recipe].components {
			if !slices.Contains(st.components, c) {
				st.components = append(st.components, c)
			}
		}
		if labels := stories[recipe].labels; labels != nil {
			st.labels = labels
		}
	}
	return st
}

// TestFromNewNodes starts each recipe in a cluster in which every node is new and tainted. The real DaemonSet
// controller, Deployment controller and scheduler place all pods.
func TestFromNewNodes(t *testing.T) {
	shared := startControlPlane(t)
	run := func(name string, st stack, test func(*site)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(shared.newSite(t, st))
		})
	}
	for _, recipe := range recipesWithARule(t) {
		switch st := stories[recipe]; {
		case st.own != nil:
			run(recipe, stackOf(recipe), st.own)
		case len(st.faults) > 0:
			run(recipe, stackOf(recipe), st.test)
		default:
			t.Fatalf("no story tests the recipe %s", recipe)
		}
	}
	for _, recipe := range recipesWithAPair(t) {
		run("Cluster Autoscaler/"+recipe, stackOf(recipe), stories[recipe].testPair)
	}
	for _, d := range deadlocks {
		run("deadlock/"+d.name, stackOf(d.recipes...), d.test)
	}
	for _, resource := range []string{"nvidia.com/mig-1g.10gb", "nvidia.com/gpu.shared"} {
		st := stackOf("nvidia-gpu-operator")
		st.components = withGPUs(validator, devicePluginFor(resource))
		run(resource, st, func(s *site) { s.install().awaitApps(s.join("new")) })
	}
	run("together", stackOf("cilium", "istio-ambient", "ebs-csi", "falco", "node-problem-detector",
		"nvidia-gpu-operator", "gpu-burn-in"), testTogether)
	run("a restart of the detector releases no sick node", stackOf("node-problem-detector"), testSickNode)
	run("health checks see the request for a new node", stackOf("replace-nodes"), testHealthChecks)
}

// test follows the order of docs/gitops.md: the nodes come only once the rule is Ready.
func (st story) test(s *site) {
	s.install().AwaitCondition(s.rules[0].Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	faulty := make([]string, len(st.faults))
	for i, f := range st.faults {
		faulty[i] = s.join(fmt.Sprint("faulty-", i))
		s.faults[faulty[i]] = f
	}
	healthy := s.join("healthy")
	s.awaitApps(healthy)
	s.stays("the faulty nodes are held", s.isHeld(true, faulty...))
	for _, node := range faulty {
		s.Must(s.hasApp(node, false)())
		s.fix(node)
	}
	s.awaitApps(faulty...)
	if st.reboots {
		st.testReboot(s, faulty, healthy)
	}
}

func (st story) testReboot(s *site, nodes []string, healthy string) {
	// What the nodes reported before the reboot is all still there, so only the reboot itself can hold them.
	reboot := func(node string) {
		s.patchStatus(node, `{"nodeInfo": {"bootID": "second"}}`)
		s.await(node+" is held", s.isHeld(true, node))
	}
	var faulty []string
	for i, f := range st.faults {
		if !f.silent {
			reboot(nodes[i])
			s.faults[nodes[i]], faulty = f, append(faulty, nodes[i])
		}
	}
	// Checks count from 30 seconds after a reboot. The node that reboots last shows when that time is over.
	reboot(healthy)
	s.await("the healthy node is released", s.isHeld(false, healthy))
	s.stays("the faulty nodes are held", s.isHeld(true, faulty...))
	clear(s.faults)
	s.await("all are released", s.isHeld(false, faulty...))
}

// testTogether does what the recipes ask for where rules share nodes: each Deployment tolerates each rule's taint.
func testTogether(s *site) {
	s.adjust = func(c *component, tolerations []corev1.Toleration) []corev1.Toleration {
		for _, rule := range s.rules {
			if c.deployment {
				tolerations = append(tolerations, tolerating(rule.Spec.Taint.Key)...)
			}
		}
		return tolerations
	}
	s.install().awaitApps(s.join("one"), s.join("two"))
}

func testSickNode(s *site) {
	node := s.install().join("sick")
	s.awaitApps(node)
	s.reportDisk(node, corev1.ConditionTrue)
	detector.writes(s, node)
	s.AwaitEvent(node, v1alpha1.ReasonNodeQuarantined)
	s.await("it is held", s.isHeld(true, node))
	s.stays("it is held", s.isHeld(true, node))
}

func testHealthChecks(s *site) {
	rule := s.install().rules[0]
	healthy, stuck := s.join("healthy"), s.join("stuck")
	s.faults[stuck] = fault{component: networkAgent}
	s.awaitApps(healthy)
	s.Update(rule, func() { rule.Spec.Deadline.After.Duration = time.Second })

	type unhealthyCondition struct {
		Type           corev1.NodeConditionType `json:"type"`
		Status         corev1.ConditionStatus   `json:"status"`
		TimeoutSeconds int32                    `json:"timeoutSeconds"`
		Duration       metav1.Duration          `json:"duration"`
	}
	for _, list := range []setting{
		{"replace-nodes/machinehealthcheck.yaml", "spec.checks.unhealthyNodeConditions"},
		{"replace-nodes/nodehealthcheck.yaml", "spec.unhealthyConditions"},
	} {
		conditions := read[[]unhealthyCondition](s.T, list)
		s.await(list.file+" picks only the stuck node", func() error {
			var picked []string
			for _, node := range s.nodes() {
				matches := func(c unhealthyCondition) bool { return hasCondition(node, c.Type, c.Status) }
				if slices.ContainsFunc(conditions, matches) {
					picked = append(picked, node.Name)
				}
			}
			return harness.Want(slices.Equal(picked, []string{stuck}), "it picks %v", picked)
		})
	}
}
