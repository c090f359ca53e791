//go:build e2e

package recipes

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// testPair brings up a node under a recipe's two rules for Cluster Autoscaler, and then has it fail in service.
func (st story) testPair(s *site) {
	pair := readPair(s.T, s.recipes[0])
	status, startup := s.localRule(pair.status), s.localRule(pair.startup)
	s.rules = []*harness.Rule{status, startup}
	s.unregistered = []corev1.Taint{harness.TaintOf(status)}
	s.Create(status, startup)

	finish := s.RecordNodes()
	node := s.join("new")
	s.AwaitHeld(node, status)
	s.installComponents() // Only now, so that their tolerations must cover both taints.
	s.awaitApps(node)
	for _, version := range finish() {
		isOfNoUse := harness.HasTaint(version, harness.TaintOf(status)) &&
			!harness.HasTaint(version, harness.TaintOf(startup))
		if version.Name == node && isOfNoUse {
			s.T.Errorf("the autoscaler would add another node, as the new one had only %v", version.Spec.Taints)
		}
	}

	// Nothing plays the node from here on, so it stays as the reboot or the fault leaves it.
	switch {
	case st.reboots:
		s.patchStatus(node, `{"nodeInfo": {"bootID": "second"}}`)
	case len(status.Spec.Conditions) > 0:
		s.reportDisk(node, corev1.ConditionTrue)
	default:
		s.Update(status, func() { status.Spec.Checks[0].ResourceSlice.MinDevices = new(int32(2)) })
	}
	s.AwaitHeld(node, status)
	s.Must(s.IsTainted(node, startup, false)())
}
