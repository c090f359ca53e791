package evaluation_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestLeadersAndManyRules(t *testing.T) {
	e := newEnv(t, testcluster.Options{})
	e.installCRD()
	first := e.run(harness.Elect(enable)...)
	node, bypassed := e.join(needsDriver(newRule("joining"))).Name, e.join(newRule("bypassed")).Name
	e.annotate(bypassed, v1alpha1.BypassAnnotation, time.Now().Add(time.Hour).Format(time.RFC3339))
	e.awaitHistory(bypassed, "TaintAdded", "TaintRemoved", "Bypassed")
	e.SetAgent(node, yes)
	e.awaitAgentPassed(node, "Created")
	before := e.held(node)
	writes := map[string]int{node: e.writes(node), bypassed: e.writes(bypassed)}

	nextSecond()
	e.run(harness.Elect(enable)...)
	reads := len(e.sent("GET", v1alpha1.EvaluationResource+"/"))
	first.Stop()
	e.Eventually("the next leader has read both", func() error {
		return harness.Want(len(e.sent("GET", v1alpha1.EvaluationResource+"/")) >= reads+2, "it has not")
	})
	e.wantNoWrite(node, writes[node])
	equal(e, "writes about a bypass that is known", writes[bypassed], e.writes(bypassed))

	e.set(node, driver, yes)
	after := e.released(node)
	equal(e, "the first entry of the history", before.History[0], e.awaitHistory(node, "TaintAdded", "TaintRemoved")[0])
	equal(e, "firstEvaluatedAt", before.Rules[0].FirstEvaluatedAt, after.Rules[0].FirstEvaluatedAt)
	equal(e, "the first pass", before.Rules[0].Startup.Requirements[0], after.Rules[0].Startup.Requirements[0])
	e.AwaitMetric(durations, labels{"rule": node}, 1)
	e.AwaitMetric(passes, labels{"rule": node, "name": driver}, 1)
	e.AwaitMetric(passes, labels{"rule": node, "name": harness.AgentReady}, 0) // The first leader has counted it.

	// A manager without the flag stands for one that was killed between the taint and the evaluation.
	e.Manager.Stop()
	e.run()
	e.SetAgent(node, no)
	e.AwaitHeld(node, newRule(node))
	e.Manager.Kill()
	e.run(enable)
	e.awaitHistory(node, "TaintAdded", "TaintRemoved", "TaintAdded")
	equal(e, "the start-up", after.Rules[0].Startup, e.held(node).Rules[0].Startup)

	testManyRules(e)
}

// The one rule that holds the node is the last by name, and must not be the one that is left out.
func testManyRules(e env) {
	const pool = "many"
	e.Manager.Stop()
	node := harness.NewNode(pool, pool)
	node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
	for i := range v1alpha1.MaxEvaluatedRules + 1 {
		e.Create(harness.NewRule(fmt.Sprint("many-", i), pool))
	}
	e.Create(needsDriver(harness.NewRule("many-last", pool)), node)
	e.run(enable)
	rules := e.held(pool).Rules
	equal(e, "listed rules", 100, len(rules))
	equal(e, "the last of them", "many-last", rules[len(rules)-1].RuleName)
	e.set(pool, driver, yes)
	equal(e, "listed rules", 100, len(e.released(pool).Rules))
}
