//go:build e2e

package recipes

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// These are the stories of the recipes with measurements, pairs and retests, in which nodes depend on each other.

// testSlowNode has some nodes join at once. Each one's test writes the line fast, but for one that writes slow.
func testSlowNode(nodes int, fast, slow string) func(*site) {
	return func(s *site) {
		rule := s.install().rules[0]
		var names []string
		for i := range nodes {
			names = append(names, s.join(fmt.Sprint("node-", i)))
			s.messages[names[i]] = fast
		}
		s.messages[names[0]] = slow
		s.await("the slow node has failed", s.hasResult(names[0], record.TestResultFailed))
		s.awaitApps(names[1:]...)
		s.Must(s.IsTainted(names[0], rule, true)())

		if test := testOf(rule).Test; test.Pair != nil {
			s.Update(rule, func() { testOf(rule).Test.Timeout.Duration = 3 * time.Second })
			s.labels = map[string]string{
				"example.com/pool": s.labels["example.com/pool"], corev1.LabelTopologyZone: "another",
			}
			alone := s.join("alone")
			s.awaitApps(alone)
			s.AwaitEvent(alone, v1alpha1.ReasonTestSkipped)
		}
	}
}

// testGPUPool follows a node from its first test, through a driver upgrade and the loss of its GPUs, to a daily retest.
func testGPUPool(s *site) {
	const driverLabel = "nvidia.com/cuda.driver-version.full"
	rule, name := s.install().rules[0], s.join("node")
	node := s.Node(name)
	setDriver := func(version string) { s.Update(node, func() { node.Labels[driverLabel] = version }) }
	setDriver("570.86.15")
	s.awaitApps(name) // The app uses no GPU, so the node stays idle.

	for _, change := range []func(){
		func() { setDriver("580.65.06") },
		func() {
			s.patchStatus(name, `{"allocatable": {"nvidia.com/gpu": "0"}}`)
			s.AwaitHeld(name, rule)
			devicePlugin.writes(s, name)
		},
	} {
		s.faults[name] = fault{component: testPod}
		change()
		s.AwaitTestPod(name)
		s.Must(s.IsTainted(name, rule, true)())
		s.fix(name)
		s.await("it is released", s.isHeld(false, name))
	}

	s.Update(rule, func() { testOf(rule).Test.Retest.Every.Duration = time.Second })
	retest := s.AwaitTestPod(name)
	s.Must(s.IsTainted(name, rule, false)())
	s.Must(harness.Want(retest.Spec.PriorityClassName == v1alpha1.RetestPriorityClass, "its pod is %+v", retest.Spec))
}

func testOf(rule *harness.Rule) v1alpha1.Check {
	checks := rule.Spec.Checks
	return checks[slices.IndexFunc(checks, func(c v1alpha1.Check) bool { return c.Test != nil })]
}

func (s *site) hasResult(node string, want record.TestResult) func() error {
	return func() error {
		entry := s.Entry(node, s.rules[0]).Tests[testOf(s.rules[0]).Name]
		return harness.Want(entry.Result == want, "its test is %+v", entry)
	}
}
