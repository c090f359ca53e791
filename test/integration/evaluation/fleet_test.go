package evaluation_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/history"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// night writes what a controller would have left over many hours.
type night struct {
	env
	now time.Time
}

func (n night) ago(hours float64) *metav1.Time {
	return new(metav1.NewTime(n.now.Add(-time.Duration(hours * float64(time.Hour)))))
}

func (n night) hold(rule string, kind v1alpha1.HoldKind, from, to float64) v1alpha1.Hold {
	return v1alpha1.Hold{Rule: rule, Cause: v1alpha1.HoldCause{Kind: kind}, From: *n.ago(from), To: n.ago(to)}
}

func (n night) evaluated(name, pool string, holds ...v1alpha1.Hold) {
	node := harness.NewNode(name, pool)
	n.Create(node)
	stored := &evaluation{Spec: v1alpha1.NodeReadinessEvaluationSpec{NodeName: name}}
	stored.Name = name
	stored.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: node.UID}}
	n.Create(stored)
	stored.Status.Holds = holds
	n.Must(n.Client.Status().Update(n.T.Context(), stored))
	// The plugin reads from the API server's cache, and this waits until that has the write.
	n.Must(n.Client.Get(n.T.Context(), client.ObjectKey{Name: name}, stored,
		&client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: stored.ResourceVersion}}))
}

func (n night) replaced(name, pool string, from, to float64) {
	n.Create(&v1alpha1.NodeReadinessTask{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "replace-"},
		Spec: v1alpha1.NodeReadinessTaskSpec{
			Rule: "gpu", RuleUID: "gpu", Action: v1alpha1.TaskActionReplace, Node: name, NodeUID: types.UID("former-" + name),
			NodeLabels: labels{"pool": pool}, HeldSince: n.ago(from), HeldFor: v1alpha1.HoldCause{Kind: v1alpha1.HoldCheck},
		},
		Status: v1alpha1.NodeReadinessTaskStatus{
			Phase: v1alpha1.TaskSucceeded, Cause: "7 of 8 GPUs", Result: "the node was removed",
			StartedAt: &metav1.MicroTime{Time: n.ago(to + 0.1).Time}, FinishedAt: &metav1.MicroTime{Time: n.ago(to).Time},
		},
	})
}

// sums has the total under the empty key.
func (n night) sums(args ...string) map[string]string {
	fleet := report[history.FleetReport](n.env, append([]string{"history"}, args...)...)
	sums := map[string]string{"": fmt.Sprintf("%.1f", fleet.NodeHours)}
	for _, held := range fleet.Held {
		sums[held.Rule+" "+string(held.Cause.Kind)] = fmt.Sprintf("%.1f %v", held.NodeHours, held.Nodes)
	}
	return sums
}

func TestTheFleetsHistoryAddsUp(t *testing.T) {
	e := newEnv(t, testcluster.Options{})
	e.installCRD()
	n := night{e, time.Now()}
	n.evaluated("a", "gpu", n.hold("gpu", "Check", 30, 20), n.hold("gpu", "Quarantine", 5, 2), n.hold("cni", "Condition", 3, 1))
	n.evaluated("b", "cpu", n.hold("cni", "Condition", 9, 4))
	n.replaced("b", "gpu", 12, 10)
	n.replaced("old", "gpu", 75, 72)

	equal(e, "a day", labels{
		"": "15.0", "gpu Check": "6.0 [a b]", "gpu Quarantine": "3.0 [a]", "cni Condition": "7.0 [b a]",
	}, n.sums())
	equal(e, "four hours", labels{"": "3.0", "gpu Quarantine": "2.0 [a]", "cni Condition": "2.0 [a]"}, n.sums("--since", "4h"))
	equal(e, "one rule", labels{"": "7.0", "cni Condition": "7.0 [b a]"}, n.sums("--rule", "cni"))
	equal(e, "the new b", labels{"": "5.0", "cni Condition": "5.0 [b]"}, n.sums("-l", "pool=cpu"))
	equal(e, "a week", "15.0 [a old b]", n.sums("-l", "pool=gpu", "--since", "168h")["gpu Check"])
	out, warnings := e.plugin(0, "history")
	e.contains(out, "Replaced 1 node", "b (gone) gpu replaced 7 of 8 GPUs", "Held 15.00 node-hours", "A node that is gone")
	equal(e, "warnings", "", warnings)

	equal(e, "a node that went days ago", []string{"Task ReplacementRequested", "Task NodeReplaced"}, e.story("old"))
	equal(e, "its last day", nil, report[history.Report](e, "history", "old", "--since", "24h").Entries)
	equal(e, "a node that has taken a name", nil, e.story("b"))

	var flaps []v1alpha1.Hold
	for i := range v1alpha1.MaxEndedHolds {
		flaps = append(flaps, n.hold("cni", "Condition", 10-float64(i)/10, 9.95-float64(i)/10))
	}
	n.evaluated("flaps", "cpu", flaps...)
	e.Create(harness.NewNode("unevaluated", "cpu"))
	_, warnings = e.plugin(0, "history")
	e.contains(warnings, "1 node with no evaluation: unevaluated", "may be missing", "the last ones: flaps")

	e.refuses("no hold or task names rule typo", "history", "--rule", "typo")
	e.refuses("does not parse", "history", "-l", "pool=(")
	e.refuses("positive duration", "history", "--since", "-1h")
	e.refuses("for the whole fleet", "history", "a", "--rule", "gpu")
}

func testHistoryOfAReplacedNode(e env) {
	rule := harness.NewTestRule("swapped")
	rule.Spec.Checks[0].Test.Retries = new(int32(1))
	rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Hour}, Action: v1alpha1.DeadlineActionReplace}
	e.Must(e.ApplyFiles(e.T.Context(), testcluster.RepoPath("config/components/replace/role.yaml")))
	e.Create(testcluster.NewPodTemplate(rule.Name))
	nextSecond() // A node that is no newer than the controller has its time to pass.
	node := e.join(rule)
	e.EndTest(node.Name, 1, "first")
	e.EndTest(node.Name, 1, "GPU 5 is bad")
	e.AwaitEvent(node.Name, v1alpha1.ReasonDeadlineExceeded)
	nextSecond()
	e.Create(harness.NewNode("swapped-peer", rule.Name))
	e.EndTest("swapped-peer", 0, "")
	e.AwaitEvent(node.Name, v1alpha1.ReasonReplacementRequested)
	e.DeleteAndWait(node)

	var fleet history.FleetReport
	e.Eventually("the replacement is over", func() error {
		fleet = report[history.FleetReport](e, "history", "-l", "kubernetes.io/hostname="+node.Name)
		return harness.Want(len(fleet.Replacements) == 1 && fleet.Replacements[0].Phase == "Succeeded", "%+v", fleet)
	})
	e.contains(fleet.Replacements[0].Why, "GPU 5 is bad")
	equal(e, "failed attempts", 2, len(fleet.Failures))
	equal(e, "the node is gone", true, fleet.Failures[1].Gone)
	equal(e, "its failure has a cost", true, slices.ContainsFunc(fleet.Held, func(held *history.Held) bool {
		return held.Cause == v1alpha1.HoldCause{Kind: v1alpha1.HoldFailedTest, Name: "burn-in"} && held.NodeHours > 0
	}))
	told := strings.Join(e.story(node.Name), ",")
	for reason, times := range map[string]int{"TestFailed": 2, "ReplacementRequested": 1, "Task NodeReplaced": 1} {
		equal(e, reason+" in "+told, times, strings.Count(told, reason))
	}
}
