package evaluation_test

import (
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/history"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func (e env) story(node string) (lines []string) {
	e.T.Helper()
	for _, entry := range report[history.Report](e, "history", node).Entries {
		lines = append(lines, string(entry.Source)+" "+entry.Reason)
	}
	return lines
}

func testHistory(e env) {
	rule := harness.NewTestRule("story")
	rule.Spec.Conditions = newRule("").Spec.Conditions
	rule.Spec.Quarantine = &v1alpha1.Quarantine{Failures: 1, Within: metav1.Duration{Duration: time.Hour}}
	e.Create(testcluster.NewPodTemplate(rule.Name))
	node := e.join(rule).Name
	var want []string
	then := func(reasons ...string) []v1alpha1.HistoryEntry {
		e.T.Helper()
		want = append(want, reasons...)
		return e.awaitHistory(node, want...)
	}
	e.SetAgent(node, yes)
	e.EndTest(node, 1, "GPU 5 is bad")
	e.contains(then("TaintAdded", "TestFailed")[1].Message, "GPU 5 is bad")
	e.annotate(node, v1alpha1.RecheckAnnotation, "*")
	then("Rechecked")
	e.EndTest(node, 0, "")
	then("TestPassed", "TaintRemoved")
	e.SetAgent(node, no)
	then("NodeQuarantined", "TaintAdded")
	e.annotate(node, v1alpha1.BypassAnnotation, time.Now().Add(time.Hour).Format(time.RFC3339))
	then("TaintRemoved", "Bypassed")

	e.AwaitEvent(node, "Bypassed") // An event that the evaluation has too must not be told twice.
	for i := range want {
		want[i] = "Evaluation " + want[i]
	}
	equal(e, "the story", want, e.story(node))
	e.refuses("node nowhere does not exist", "history", "nowhere")
	e.refuses("name one node", "history", "a", "b")
}

func testHistoryOfAReusedName(e env) {
	rule := newRule("reused")
	earlier := e.join(rule)
	e.DeleteAndWait(earlier)
	e.AwaitEvent(earlier.Name, "HeldNodeDeleted")
	e.Create(harness.NewNode(earlier.Name, "none"))
	equal(e, "the story", nil, e.story(earlier.Name))
	_, warning := e.plugin(0, "history", earlier.Name)
	e.contains(warning, "an earlier node of this name")
}

func testHistoryIsBounded(e env) {
	rule := newRule("flapping")
	node := e.join(rule).Name
	for range v1alpha1.MaxHistoryEntries/2 + 2 {
		e.SetAgent(node, yes)
		e.AwaitReleased(node, rule)
		e.SetAgent(node, no)
		e.AwaitHeld(node, rule)
	}
	e.annotate(node, v1alpha1.BypassAnnotation, "soon")
	latest := slices.Repeat([]string{"TaintRemoved", "TaintAdded"}, v1alpha1.MaxHistoryEntries/2)
	e.awaitHistory(node, append(latest[1:], "InvalidBypass")...)
}

func (e env) user() string {
	user, err := e.Clientset.AuthenticationV1().SelfSubjectReviews().
		Create(e.T.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	e.Must(err)
	return user.Status.UserInfo.Username
}

func testReleaseOfANode(e env) {
	const hostile, plain = "INC-42 \x1b[2J%s\n\"}$(id)", `INC-42 [2J%s "}$(id)`
	node := e.join(newRule("incident")).Name
	e.refuses("at most 256", "release", node, "--for", "1h", "--reason", strings.Repeat("x", 257))
	e.plugin(0, "release", node, "--for", "1h", "--reason", hostile)
	stored := e.awaitHistory(node, "TaintAdded", "Bypassed")[1].Message
	out, _ := e.plugin(0, "history", node)
	for _, told := range []string{stored, e.AwaitEvent(node, "Bypassed").Message, out} {
		e.contains(told, plain, "asked by "+e.user(), "readiness.k8s.io/incident:NoSchedule")
		equal(e, "an escape gets through", false, strings.Contains(told, "\x1b"))
	}
	equal(e, "the story", []string{"Evaluation TaintAdded", "Evaluation Bypassed"}, e.story(node))
	equal(e, "times", []string{"first", "last", "removed"}, times(e.released(node).Rules[0]))
}

// Either the plugin or the controller removes the taint, and the trail must not depend on which.
func testReleaseOfARule(e env) {
	rule := newRule("wrong")
	node := e.join(rule).Name
	e.plugin(0, "release", "--rule", rule.Name, "--for", "1h", "--reason", "the probe is wrong")
	last := e.await(node, "has the release", func(found *evaluation) bool {
		return len(found.Status.History) > 1
	}).Status.History[1]
	e.contains(last.Message, "the probe is wrong", "asked by "+e.user(), "readiness.k8s.io/wrong:NoSchedule")
	e.contains(e.AwaitEvent(rule.Name, "Bypassed").Message, "the probe is wrong", "asked by "+e.user())
}
