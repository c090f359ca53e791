package evaluation_test

import (
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestWithoutTheFlag(t *testing.T) {
	e := newEnv(t, testcluster.Options{})
	e.run()
	rule, preview := newRule("plain"), harness.NewRule("preview", "plain")
	rule.Spec.Checks = []v1alpha1.Check{{Name: "always", Expression: "true"}}
	preview.Spec.DryRun, preview.Spec.EnforcementMode = true, v1alpha1.EnforcementModeBootstrapOnly
	e.Create(preview)
	node := e.join(rule).Name

	e.AwaitMetric("node_readiness_rules", labels{"enforcement_mode": "continuous", "dry_run": "false"}, 1)
	e.AwaitMetric("node_readiness_rules", labels{"enforcement_mode": "bootstrap-only", "dry_run": "true"}, 1)
	e.AwaitMetric("node_readiness_rules", nil, 2)
	e.AwaitMetric("node_readiness_rule_matched_nodes", labels{"rule": "plain"}, 1)
	e.AwaitMetric("node_readiness_rule_matched_nodes", labels{"rule": "preview"}, 1)
	e.AwaitMetric("node_readiness_blocked_nodes",
		labels{"rule": "plain", "condition": harness.AgentReady, "kind": "condition", "name": harness.AgentReady}, 1)
	e.SetAgent(node, yes)
	for _, operation := range []string{"add", "remove"} {
		e.AwaitMetric("node_readiness_enforcement_latency_seconds", labels{"rule": "plain", "operation": operation}, 1)
	}
	e.AwaitMetric(durations, labels{"rule": "plain"}, 1)
	e.AwaitMetric(passes, labels{"rule": "plain", "kind": "condition", "name": harness.AgentReady}, 1)
	e.AwaitMetric(passes, labels{"rule": "plain", "kind": "check", "name": "always"}, 1)

	e.AwaitEvent(node, "TaintRemoved")
	equal(e, "the story", []string{"Event TaintAdded", "Event TaintRemoved"}, e.story(node))
	_, warning := e.plugin(0, "history", node)
	e.contains(warning, "comes from events")
	e.refuses("is not installed", "startup")
	e.installCRD()
	e.refuses(enable, "startup")
	e.refuses(enable, "startup", node)

	e.DeleteAndWait(rule)
	e.AwaitMetric("node_readiness_rules", nil, 1)
	for _, family := range []string{durations, passes, "node_readiness_enforcement_latency_seconds"} {
		_, series := e.Metrics().Sum(family, labels{"rule": "plain"})
		equal(e, "a deleted rule's series of "+family, 0, series)
	}
	equal(e, "requests about evaluations", nil, e.sent(v1alpha1.EvaluationResource))

	e.Manager.Stop()
	nextSecond()
	e.plugin(0, "release", node, "--for", "1h", "--reason", "no controller")
	equal(e, "the story", []string{"Event TaintAdded", "Event TaintRemoved", "Node Bypassed"}, e.story(node))
	testFleet(e)
}
