package evaluation_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/history"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const heldSeconds = "node_readiness_held_seconds_total"

// holds writes one that goes on with dots.
func holds(stored status) (lines []string) {
	for _, h := range stored.Holds {
		line := strings.TrimSpace(string(h.Cause.Kind) + " " + h.Cause.Name)
		if h.To == nil {
			line += "..."
		}
		lines = append(lines, line)
	}
	return lines
}

// awaitHolds then lets a second pass, as a hold of no length is not kept.
func (e env) awaitHolds(node string, want ...string) []v1alpha1.Hold {
	e.T.Helper()
	defer nextSecond()
	return e.await(node, fmt.Sprint("has the holds ", want), func(found *evaluation) bool {
		return slices.Equal(holds(found.Status), want)
	}).Status.Holds
}

func (e env) say(node string, value corev1.ConditionStatus, message string) {
	e.T.Helper()
	condition := testcluster.Condition(harness.AgentReady, value)
	condition.Message = message
	e.Must(e.SetConditions(e.T.Context(), node, condition))
}

func (e env) boot(name, bootID string) {
	e.T.Helper()
	_, err := e.Clientset.CoreV1().Nodes().PatchStatus(e.T.Context(), name,
		fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":%q}}}`, bootID))
	e.Must(err)
}

func testHoldsByCause(e env) {
	const agent = "Condition " + harness.AgentReady
	rule := harness.NewTestRule("costly")
	rule.Spec.Conditions = newRule("").Spec.Conditions
	e.Create(testcluster.NewPodTemplate(rule.Name))
	node := e.join(rule).Name
	seconds := func(cause string) float64 {
		sum, _ := e.Metrics().Sum(heldSeconds, labels{"rule": rule.Name, "cause": cause})
		return sum
	}
	e.awaitHolds(node, agent+"...")
	e.AwaitMetric("node_readiness_test_failed_nodes", labels{"rule": rule.Name, "check": "burn-in"}, 0)
	before := seconds("Condition")
	e.Eventually("the counter grows while nothing changes", func() error {
		return harness.Want(seconds("Condition") > before+0.5, "it has not")
	})

	e.SetAgent(node, yes)
	e.awaitHolds(node, agent, "Test burn-in...")
	before = seconds("Condition")
	e.EndTest(node, 1, "GPU 5 is bad")
	stored := e.awaitHolds(node, agent, "Test burn-in", "FailedTest burn-in...")
	e.AwaitMetric("node_readiness_test_failed_nodes", labels{"rule": rule.Name, "check": "burn-in"}, 1)
	equal(e, "the counter of a cause that is over", before, seconds("Condition"))
	equal(e, "the end of one cause is the start of the next", *stored[1].To, stored[2].From)
	if counted, kept := seconds("Test"), stored[1].To.Sub(stored[1].From.Time).Seconds(); math.Abs(counted-kept) > 1.5 {
		e.T.Errorf("the counter has %v seconds for the test, and the evaluation %v", counted, kept)
	}

	fleet := report[history.FleetReport](e, "history", "--rule", rule.Name)
	equal(e, "causes", 3, len(fleet.Held))
	equal(e, "failures, of which a start-up is none", 1, len(fleet.Failures))
	e.contains(fleet.Failures[0].Why, "GPU 5 is bad")

	e.DeleteAndWait(rule)
	e.awaitHolds(node, agent, "Test burn-in", "FailedTest burn-in")
	out, _ := e.plugin(0, "history", "--rule", rule.Name)
	e.contains(out, "costly failed test burn-in costly", "costly awaiting test burn-in costly")
}

func testRebootsAndMessages(e env) {
	rule := newRule("talkative")
	rule.Spec.Quarantine = &v1alpha1.Quarantine{Failures: 1, Within: metav1.Duration{Duration: time.Hour}}
	node := e.join(rule).Name
	e.SetAgent(node, yes)
	e.awaitHistory(node, "TaintAdded", "TaintRemoved")
	e.boot(node, "second")
	story := []string{"TaintAdded", "TaintRemoved", "NodeRebooted"}
	e.awaitHistory(node, story...)

	e.say(node, no, "Xid 79:\n\x1b[2Jfell off the bus"+strings.Repeat("!", 5000))
	story = append(story, "NodeQuarantined", "TaintAdded")
	told := e.awaitHistory(node, story...)[4].Message
	e.contains(told, `it says "Xid 79: [2Jfell off the bus!`, `!...")`)
	e.AwaitStatus(rule.Name, "a quarantine", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return s.Nodes != nil && s.Nodes.Quarantined == 1
	})
	equal(e, "the rule's status has the message", false, strings.Contains(fmt.Sprint(e.Rule(rule.Name).Status), "Xid"))
	writes := e.writes(node)
	e.say(node, no, "another message")
	e.wantNoWrite(node, writes)

	e.SetAgent(node, yes)
	e.annotate(node, v1alpha1.RecheckAnnotation, "*")
	ended := e.awaitHistory(node, append(story, "Rechecked", "QuarantineEnded", "TaintRemoved")...)[6]
	equal(e, "the end", "Quarantine by rule 'talkative' ended: a recheck was asked for", ended.Message)
	out, _ := e.plugin(0, "history", "--rule", rule.Name)
	e.contains(out, "Failed 1 node", "talkative talkative 1 quarantine: the node failed with condition")
}

func TestHoldsAndRebootsOutlastTheController(t *testing.T) {
	const agent = "Condition " + harness.AgentReady
	e := newEnv(t, testcluster.Options{})
	e.installCRD()
	e.run(enable)
	stays, leaves := e.join(newRule("stays")).Name, e.join(newRule("leaves")).Name
	first := e.awaitHolds(stays, agent+"...")
	e.awaitHolds(leaves, agent+"...")
	e.Manager.Stop()
	e.boot(stays, "second")
	e.plugin(0, "release", leaves, "--for", "1h")
	e.run(enable)
	e.awaitHistory(stays, "TaintAdded", "NodeRebooted")
	equal(e, "a hold that has gone on", first, e.awaitHolds(stays, agent+"..."))
	e.awaitHolds(leaves, agent)

	e.SetAgent(stays, yes)
	e.awaitHolds(stays, agent)
	e.say(stays, no, "the disk is full")
	e.contains(e.awaitHolds(stays, agent, agent+"...")[1].Failure, `is False`, `it says "the disk is full"`)
}

func testAnOverdueNodeHasFailed(e env) {
	rule := newRule("never-ready")
	rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Second}}
	node := e.join(rule).Name
	e.awaitHistory(node, "TaintAdded", v1alpha1.ReasonDeadlineExceeded)
	e.Eventually("it is among the failures", func() error {
		failures := report[history.FleetReport](e, "history", "--rule", rule.Name).Failures
		return harness.Want(len(failures) == 1 && strings.Contains(failures[0].Why, "not reported"), "%+v", failures)
	})
}
