package evaluation_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestFromNothingToOurCRD has one process go through all that an upgrade can leave it with.
func TestFromNothingToOurCRD(t *testing.T) {
	e := newEnv(t, testcluster.Options{})
	const noCRD, noPermission = "is not installed", "the request is forbidden"
	rule := newRule("older")
	rule.Spec.Checks = []v1alpha1.Check{{Name: "always", Expression: "true"}}
	theirs := harness.NewNode("theirs", rule.Name, harness.TaintOf(rule))
	e.Create(rule, theirs, harness.NewNode("ours", rule.Name))
	e.run(enable)
	taintsWork := func(problem string) {
		e.AwaitLog(problem)
		e.SetAgent("ours", no)
		e.AwaitHeld("ours", rule)
		e.SetAgent("ours", yes)
		e.AwaitReleased("ours", rule)
		tries := len(e.sent(v1alpha1.EvaluationResource))
		e.Eventually("it has tried again", func() error {
			return harness.Want(len(e.sent(v1alpha1.EvaluationResource)) > tries, "it has not")
		})
	}
	taintsWork(noCRD)
	e.Must(e.ApplyFiles(t.Context(), "../rules/testdata/older-roles.yaml"))
	taintsWork(noPermission)

	e.Must(e.InstallEvaluations(t.Context(), "testdata/older-crd.yaml"))
	yesterday := new(metav1.NewTime(time.Now().Add(-24 * time.Hour).Truncate(time.Second)))
	left := &evaluation{ObjectMeta: metav1.ObjectMeta{Name: theirs.Name, OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "v1", Kind: "Node", Name: theirs.Name, UID: theirs.UID},
	}}}
	left.Spec.NodeName = theirs.Name
	e.Create(left)
	entry := v1alpha1.RuleEvaluation{
		RuleName: rule.Name, RuleUID: rule.UID, RuleStatus: "Unsatisfied", TaintStatus: "Present",
		TaintKey: rule.Spec.Taint.Key, TaintEffect: "NoSchedule", ConditionPolicy: "allOf",
		LastEvaluatedAt: *yesterday, FirstEvaluatedAt: yesterday, TaintObservedAt: yesterday, TaintAddedAt: yesterday,
	}
	gone := entry
	gone.RuleName, gone.RuleUID = "gone", "gone"
	left.Status = status{State: "NotAvailable", Rules: []v1alpha1.RuleEvaluation{entry, gone}}
	e.Must(e.Client.Status().Update(t.Context(), left))
	e.Must(e.ApplyFiles(t.Context(), "testdata/older-role.yaml"))

	taken := e.await(theirs.Name, "is taken over", func(found *evaluation) bool { return len(found.Status.Rules) == 1 })
	now := taken.Status.Rules[0]
	equal(e, "the object", left.UID, taken.UID)
	equal(e, "their times", []*metav1.Time{yesterday, yesterday, yesterday},
		[]*metav1.Time{now.FirstEvaluatedAt, now.TaintObservedAt, now.TaintAddedAt})
	e.released("ours")
	e.SetAgent(theirs.Name, yes)
	e.released(theirs.Name)
	e.wantNoWrite(theirs.Name, e.writes(theirs.Name)) // Though their CRD drops a part of each write.
	for _, problem := range []string{noCRD, noPermission} {
		equal(e, "times that the log says "+problem, 1, strings.Count(e.Manager.Log(), problem))
	}
	equal(e, "the log has warnings of dropped fields", false, strings.Contains(e.Manager.Log(), "unknown field"))

	e.installCRD()
	e.Eventually("our CRD keeps the added fields", func() error {
		e.SetAgent(theirs.Name, no)
		e.held(theirs.Name)
		e.SetAgent(theirs.Name, yes)
		s := e.released(theirs.Name)
		return harness.Want(len(s.History) > 0 && len(s.Rules[0].Checks) == 1, "the status is %+v", s)
	})

	e.Manager.Stop()
	testFaults(e)
}
