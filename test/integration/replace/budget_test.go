package replace_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestTheBudgetStopsABadImage(t *testing.T) {
	t.Parallel()
	e, rule := harness.New(t, testcluster.Options{}), replacing("image")
	grantRights(e)
	// The first manager's requests never arrive, and it hears no answer to what it writes of the budget.
	var asked atomic.Bool
	e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch {
		case r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/status"):
			asked.Store(true)
		case r.Method == http.MethodPut:
			apiServer.ServeHTTP(httptest.NewRecorder(), r)
		default:
			apiServer.ServeHTTP(w, r)
			return
		}
		panic(http.ErrAbortHandler)
	})
	e.Create(rule)
	for i := range 6 {
		e.Create(newNode(fmt.Sprint("bad-", i), rule))
	}
	awaitUsed(e, rule, 3, 3)
	e.Eventually("a request is on its way", func() error { return harness.Want(asked.Load(), "none has come") })
	e.Manager.Kill()
	e.Must(requests(e, rule, 0)())

	stops := func(at int) {
		t.Helper()
		e.Eventually("the budget is used", requests(e, rule, at))
		awaitUsed(e, rule, 3, at)
		e.AwaitCondition(rule.Name, v1alpha1.ConditionReplacementPaused, metav1.ConditionTrue, v1alpha1.ReasonBudgetUsedUp)
		e.Consistently("no further request is made", lull, requests(e, rule, at))
	}
	e.RunManager()
	stops(3)
	e.Manager.Kill()
	e.RunManager()
	good := newNode("good", rule)
	good.Status.Conditions = append(good.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
	e.Create(good)
	stops(4)

	e.Update(rule, func() { rule.Spec.Deadline.MaxReplacements = new(int32(2)) })
	stops(4)
	e.Update(rule, func() { rule.Spec.Deadline.MaxReplacements = new(int32(6)) })
	e.Eventually("a higher limit lets it go on", requests(e, rule, 6))
	awaitUsed(e, rule, 5, 6)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReplacementPaused, metav1.ConditionFalse, v1alpha1.ReasonWithinBudget)
}

func TestWithoutTheRightsItOnlyReports(t *testing.T) {
	t.Parallel()
	e, rule := harness.New(t, testcluster.Options{}), replacing("rights")
	installClaims(e)
	e.ForbidListingPods()
	e.RunManager()
	lacks := func(right string) {
		t.Helper()
		e.Eventually("the rule says that it may not "+right, func() error {
			ready := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse,
				v1alpha1.ReasonReplacementForbidden)
			return harness.Want(strings.Contains(ready.Message, right), "it says %q", ready.Message)
		})
	}
	e.Create(rule)
	lacks("patch nodes/status")
	owned := newNode("owned", rule)
	owner := claim(e, owned)
	e.Create(owned, newNode("plain", rule))
	awaitOverdue(e, rule, 2)
	awaitUsed(e, rule, 0, 0)

	e.Create(&rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: "conditions"},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"nodes/status"}, Verbs: []string{"patch"}},
		},
	}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "conditions"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "conditions"},
		Subjects: []rbacv1.Subject{
			{Kind: "ServiceAccount", Namespace: testcluster.Namespace, Name: testcluster.ServiceAccount},
		},
	})
	e.Eventually("the rule has noticed that right", func() error {
		ready := meta.FindStatusCondition(e.Rule(rule.Name).Status.Conditions, v1alpha1.ConditionReady)
		return harness.Want(!strings.Contains(ready.Message, "nodes/status"), "it says %q", ready.Message)
	})
	e.Eventually("the rule says that it may not read pods", func() error {
		ready := meta.FindStatusCondition(e.Rule(rule.Name).Status.Conditions, v1alpha1.ConditionReady)
		return harness.Want(strings.Contains(ready.Message, "reading pods is forbidden"), "it says %q", ready.Message)
	})
	e.Consistently("no node is replaced while its pods cannot be seen", lull, requests(e, rule, 0))
	awaitUsed(e, rule, 0, 0)

	e.Must(e.InstallRBAC(t.Context()))
	e.AwaitEvent("plain", v1alpha1.ReasonReplacementRequested)
	lacks("delete nodeclaims")
	awaitUsed(e, rule, 1, 1)
	e.Must(requests(e, rule, 1)())

	grantRights(e)
	e.AwaitGone(owner)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}
