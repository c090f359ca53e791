package rules_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// older is a cluster as the controller that we replace has left it.
func older(t *testing.T) *harness.Env {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	e.Must(e.InstallCRD(t.Context(), "testdata/older-crd.yaml"))
	e.Must(e.InstallRBAC(t.Context()))
	e.Must(e.ApplyFiles(t.Context(), "testdata/older-roles.yaml"))
	return e
}

func TestTakeOverInPlace(t *testing.T) {
	e := older(t)
	rule, preview := bootstrapRule("older"), harness.NewRule("preview", "older")
	rule.Finalizers, preview.Spec.DryRun = []string{v1alpha1.Finalizer}, true
	e.Create(rule, preview)
	e.Create(
		annotated(harness.NewNode("by-uid", rule.Name), markerPrefix+string(rule.UID), `{"rule-name":"older"}`),
		annotated(harness.NewNode("by-name", rule.Name), markerPrefix+rule.Name, "true"),
		harness.NewNode("tainted", rule.Name, foreign, harness.TaintOf(rule)), harness.NewNode("new", rule.Name))

	var writes atomic.Int64
	run := func() {
		e.RunManagerBehind(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") &&
				!strings.HasSuffix(r.URL.Path, "reviews") {
				writes.Add(1)
			}
			apiServer.ServeHTTP(w, r)
		}, harness.Elect()...)
	}
	run()
	e.AwaitStatus(rule.Name, "all nodes", func(s status) bool { return len(s.AppliedNodes) == 4 })
	awaitPreview(e, preview, v1alpha1.DryRunResults{AffectedNodes: 4, TaintsToAdd: 4, RiskyOperations: 4})
	equal(e, "tainted nodes", []string{"new", "tainted"}, e.Tainted(rule.Name, rule))
	e.AwaitEvent("tainted", "TaintAdopted")
	e.AwaitEvent("new", "TaintAdded")
	settled := writes.Load()
	e.Consistently("nothing is written in a loop", 2*lull, func() error {
		return harness.Want(writes.Load() == settled, "%d writes became %d", settled, writes.Load())
	})
	e.Must(harness.Want(!strings.Contains(e.Manager.Log(), `"error"`), "the manager logged an error"))

	// Some older roles allow events only in the newer group.
	e.Manager.Stop()
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nrr-manager-role"}}
	e.Update(role, func() { role.Rules[0].APIGroups = []string{"events.k8s.io"} })
	run()
	e.SetAgent("tainted", yes)
	equal(e, "the reporting controller", "node-readiness-controller",
		e.AwaitEvent("tainted", "TaintRemoved").ReportingController)
	equal(e, "taints", []corev1.Taint{foreign}, e.Node("tainted").Spec.Taints)

	// The new CRD brings the whole status, though nothing else changes.
	awaitSeen(e, rule, "tainted", yes)
	e.Must(e.InstallCRD(t.Context(), testcluster.RepoPath(testcluster.CRDFile)))
	awaitCounts(e, rule, 1, 3)

	e.DeleteAndWait(rule)
	e.AwaitTainted(rule.Name, rule)
	for _, node := range e.Pool(rule.Name) {
		equal(e, "annotations of "+node.Name, nil, node.Annotations)
	}
}

// Nobody could lift a default limit where there is no maxHeld.
func TestOnlyOurCRDHasADefaultLimit(t *testing.T) {
	e := older(t)
	const pool, size = "fleet", 12
	fields := func(name, effect string) string {
		return "nodeSelector: {matchLabels: {pool: fleet}}, " +
			"taint: {key: readiness.k8s.io/" + name + ", effect: " + effect + "}"
	}
	planned := func(wantCode int, name, effect string) string {
		code, words := plan(e, ruleWith(e, name, fields(name, effect)))
		equal(e, "the exit code of plan for "+name, wantCode, code)
		return words
	}
	awaitTainted := func(name string, want int) {
		e.Eventually(name+" holds as many nodes as planned", func() error {
			tainted := e.Tainted(pool, e.Rule(name))
			return harness.Want(len(tainted) == want, "it holds %v, want %d nodes", tainted, want)
		})
	}
	e.CreatePool(pool, size)
	e.RunManager()
	contains(e, planned(0, "blocks", "NoSchedule"), "Taints 12 nodes")
	contains(e, planned(0, "evicts", "NoExecute"), "Taints 12 nodes", "the cluster's CRD has no maxHeld")
	contains(e, planned(2, "Capital", "NoSchedule"), "metadata.name: Invalid value")
	for name, effect := range map[string]string{"blocks": "NoSchedule", "evicts": "NoExecute"} {
		e.Create(ruleWith(e, name, fields(name, effect)))
		awaitTainted(name, size)
	}
	contains(e, planned(0, "evicts", "NoExecute"), "Keeps 12 nodes", "the cluster's CRD has no maxHeld")

	// The limit comes with the CRD, and releases no node that is held.
	e.Must(e.InstallCRD(t.Context(), testcluster.RepoPath(testcluster.CRDFile)))
	awaitCounts(e, newRule("evicts"), size, 0)
	contains(e, planned(2, "Capital", "NoSchedule"), "metadata.name: Invalid value")
	contains(e, planned(0, "blocks-few", "NoSchedule"), "Taints 5 nodes",
		"7 nodes not tainted, because the default limit for a rule that no node has met is reached")
	contains(e, planned(0, "evicts-few", "NoExecute"), "Taints 2 nodes",
		"10 nodes not tainted, because the default limit for a NoExecute taint is reached")
	equal(e, "whether plan blames our CRD", false, strings.Contains(planned(0, "evicts", "NoExecute"), "no maxHeld"))
	e.Create(ruleWith(e, "blocks-few", fields("blocks-few", "NoSchedule")),
		ruleWith(e, "evicts-few", fields("evicts-few", "NoExecute")))
	awaitCounts(e, newRule("blocks-few"), 5, 7)
	awaitCounts(e, newRule("evicts-few"), 2, 10)

	// A rule from before is limited too, once its nodes have passed and fail again.
	for _, agent := range []corev1.ConditionStatus{yes, no} {
		for _, node := range e.Pool(pool) {
			e.SetAgent(node.Name, agent)
		}
		awaitTainted("evicts", map[corev1.ConditionStatus]int{yes: 0, no: 2}[agent])
	}
	e.AwaitCondition("evicts", v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonDefaultLimitReached)
}

func TestRulesStoredUnderALaxerSchema(t *testing.T) {
	e := older(t)
	lax := map[string]string{
		"everywhere": "nodeSelector: {}",
		"any-of":     `enforcementMode: bootstrap-only, conditionPolicy: anyOf`,
		"defaulted": `enforcementMode: bootstrap-only, ` +
			`conditions: [{type: example.com/AgentReady, requiredStatus: "True", defaultStatus: "False"}]`,
		"bad-selector": "nodeSelector: {matchExpressions: [{key: pool, operator: Is, values: [bad-selector]}]}",
		"no-values":    "nodeSelector: {matchExpressions: [{key: pool, operator: In}, {key: a b, operator: Exists, values: [c d]}]}",
		"bad-labels":   "nodeSelector: {matchLabels: {a b: c d}}",
		"bad-taint":    "nodeSelector: {}, taint: {key: readiness.k8s.io/a/b, effect: NoSchedule}",
	}
	for name, fields := range lax {
		e.Create(ruleWith(e, name, fields), harness.NewNode(name, name))
	}
	setTaints(e, "bad-selector", harness.TaintOf(newRule("bad-selector")))
	e.Must(e.Install(t.Context()))
	e.Eventually("the new schema is in force", func() error {
		err := e.Client.Create(t.Context(), ruleWith(e, "probe", "nodeSelector: {}"), client.DryRunAll)
		return harness.Want(err != nil, "it accepts an empty selector")
	})
	e.RunManager()

	awaitCounts(e, newRule("everywhere"), int32(len(lax)), 0)
	for _, name := range []string{"any-of", "defaulted"} {
		e.AwaitHeld(name, newRule(name))
		e.SetAgent(name, yes)
		e.AwaitReleased(name, newRule(name))
	}
	e.SetAgent("bad-selector", yes)
	e.AwaitReleased("bad-selector", newRule("everywhere"))
	for name, field := range map[string]string{
		"bad-selector": "spec.nodeSelector", "no-values": "spec.nodeSelector", "bad-labels": "spec.nodeSelector",
		"bad-taint": "spec.taint",
	} {
		ready := e.AwaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonInvalidRule)
		contains(e, ready.Message, field)
	}
	e.Must(e.IsTainted("bad-selector", newRule("bad-selector"), true)())

	for name := range lax {
		rule := newRule(name)
		e.Must(e.Client.Patch(t.Context(), rule,
			client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"releaseAfter":"1s"}}`))))
		e.DeleteAndWait(rule)
	}
}
