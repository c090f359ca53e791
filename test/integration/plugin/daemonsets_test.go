package plugin_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestCommandsKnowDaemonSets(t *testing.T) {
	t.Parallel()
	o := admin(harness.New(t, testcluster.Options{}))
	network := testcluster.NewDaemonSet("default", "network", corev1.Toleration{Operator: corev1.TolerationOpExists})
	logs, windows := testcluster.NewDaemonSet("default", "logs"), testcluster.NewDaemonSet("default", "windows")
	windows.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelOSStable: "windows"}
	network.Labels = map[string]string{"critical": "yes"}
	logs.Labels, windows.Labels = network.Labels, network.Labels
	rule := harness.NewRule("critical", "a")
	selector := v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"critical": "yes"}}
	rule.Spec.Conditions = nil
	rule.Spec.Checks = []v1alpha1.Check{{Name: "all", DaemonSets: &v1alpha1.DaemonSetsCheck{Selector: selector}}}
	o.Create(network, logs, windows, testcluster.NewDaemonSet("default", "other"), rule)
	o.Create(harness.NewNode("a-1", "a", harness.TaintOf(rule)))

	o.run(0, "explain node a-1").says(
		"a Ready pod of each DaemonSet with labels critical=yes that runs on this node",
		"no Ready pod of DaemonSets default/logs, default/network; unknown, because default/logs does not tolerate",
		"kubectl get pods -A --field-selector spec.nodeName=a-1",
	)
	o.run(2, "doctor").
		says("rule critical waits for DaemonSet default/logs, which does not tolerate the taint of rule critical").
		omits("default/windows", "default/other", "default/network")
	checks := "checks: [{name: all, daemonSets: {selector: {matchLabels: {critical: 'yes'}}}}]"
	o.typing(edited("maxHeld: 50%", checks)).run(0, "plan -f -").says(
		"Needs DaemonSet default/logs, DaemonSet default/network, DaemonSet default/windows",
		"the rule waits for DaemonSet default/logs, which does not tolerate its taint",
	).omits("waits for DaemonSet default/windows")
}
