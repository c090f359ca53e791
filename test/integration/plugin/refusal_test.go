package plugin_test

import (
	"net/http"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/bypass"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/release"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// poolTaintPolicy lets nobody remove two taints, as AKS does for those of a node pool.
const poolTaintPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pool-taints}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
  validations:
  - message: the taint belongs to the pool
    expression: >-
      oldObject.spec.?taints.orValue([]).all(old, !old.key.contains('/pinned') ||
        object.spec.?taints.orValue([]).exists(now, now.key == old.key))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pool-taints}
spec: {policyName: pool-taints, validationActions: [Deny]}`

func (o operator) awaitTaintsRemovable(node string, want bool) {
	o.T.Helper()
	o.Eventually("admission has caught up", func() error {
		bare := o.Node(node)
		bare.Spec.Taints = nil
		err := o.Client.Update(o.T.Context(), bare, client.DryRunAll)
		return harness.Want(want == (err == nil), "removing the taints gave: %v", err)
	})
}

// owners returns the names of the rules that hold a node, by its record.
func (o operator) owners(node string) (names []string) {
	o.T.Helper()
	recorded, err := record.Read(o.Node(node))
	o.Must(err)
	for key, entry := range recorded.Rules {
		if entry.Holds() {
			names = append(names, key.Name())
		}
	}
	slices.Sort(names)
	return names
}

func (o operator) taintKeys(node string) (keys []string) {
	for _, taint := range o.Node(node).Spec.Taints {
		keys = append(keys, taint.Key[len(v1alpha1.TaintPrefix):])
	}
	slices.Sort(keys)
	return keys
}

func TestOneRefusedTaintKeepsNoOther(t *testing.T) {
	t.Parallel()
	o := admin(harness.New(t, testcluster.Options{}))
	rules := map[string]*harness.Rule{}
	for _, name := range []string{"a", "dry", "pinned", "pinned-gone", "z"} {
		rules[name] = harness.NewRule(name, "p")
		o.Create(rules[name])
	}
	manager := o.RunManager()
	for _, node := range []string{"named", "raced", "left"} {
		o.Create(harness.NewNode(node, "p"))
		for _, rule := range rules {
			o.AwaitHeld(node, rule)
		}
	}
	for name := range rules {
		o.AwaitCondition(name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	}
	manager.Kill()
	o.Update(rules["dry"], func() { rules["dry"].Spec.DryRun = true })
	o.Update(rules["pinned-gone"], func() { rules["pinned-gone"].Finalizers = nil })
	o.DeleteAndWait(rules["pinned-gone"])
	o.Must(o.Apply(t.Context(), []byte(poolTaintPolicy)))
	o.awaitTaintsRemovable("named", false)
	pinned := []string{"pinned", "pinned-gone"}
	expect := func(node string, want ...string) {
		t.Helper()
		equal(t, "the taints of "+node, want, o.taintKeys(node))
		equal(t, "the owners on record of "+node, want, o.owners(node))
	}

	report := decode[release.Report](o.run(1, "release named --for 1h -o json"))
	lifted := []string{
		"readiness.k8s.io/a:NoSchedule", "readiness.k8s.io/dry:NoSchedule", "readiness.k8s.io/z:NoSchedule",
	}
	annotations := o.Node("named").Annotations
	expect("named", pinned...)
	equal(t, "the taints reported", lifted, slices.Sorted(slices.Values(report.Nodes[0].Lifted)))
	equal(t, "the taints in the note", lifted, slices.Sorted(slices.Values(bypass.ReadNote(annotations).Removed)))
	equal(t, "the bypass", report.Until, bypass.Parse(annotations).Until.UTC())

	// Someone else writes the node between the refusal and the dry runs.
	raced := false
	o.through(func(r *http.Request) {
		if r.URL.Query().Has("dryRun") && !raced {
			raced = true
			node := o.Node("raced")
			o.Update(node, func() { node.Labels["rack"] = "1" })
		}
	}).run(1, "release raced --for 1h").says(
		"node/raced removed", "keeps readiness.k8s.io/pinned:NoSchedule: the API server refuses",
		"the taint belongs to the pool", "Not released: 1 of 1 node. The bypass that was set")
	expect("raced", pinned...)

	o.run(1, "release --rule a --rule pinned --for 1h").says("node/left removed readiness.k8s.io/a:NoSchedule")
	expect("left", "dry", "pinned", "pinned-gone", "z")

	o.run(1, "cleanup --yes").warns("could not clean 3 of 3 nodes", "the taint belongs to the pool")
	for _, node := range []string{"named", "raced", "left"} {
		expect(node, pinned...)
	}
	equal(t, "the finalizers", []string{v1alpha1.Finalizer}, o.Rule("pinned").Finalizers)

	// Only the record still says that the taint of the rule that is gone is ours.
	o.DeleteAndWait(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "pool-taints"}})
	o.awaitTaintsRemovable("named", true)
	o.run(0, "cleanup --yes")
	for _, node := range []string{"named", "raced", "left"} {
		expect(node)
	}
}

func TestReleaseNamesTheInvalidRuleThatKeepsATaint(t *testing.T) {
	t.Parallel()
	o := admin(harness.Bare(t, testcluster.Options{}))
	// Only the SIGs CRD lets an invalid selector in.
	o.Must(o.ApplyFiles(t.Context(), testcluster.RepoPath("test/integration/rules/testdata/older-crd.yaml")))
	rule := harness.NewRule("broken", "p")
	rule.Spec.NodeSelector.MatchLabels["pool"] = "not a label value"
	o.Eventually("the rule is stored", func() error { return o.Client.Create(t.Context(), rule) })
	node := harness.NewNode("held", "p", harness.TaintOf(rule))
	node.Annotations = map[string]string{v1alpha1.RecordAnnotation: `{"version":1,"rules":{"` + string(rule.UID) +
		`":{"rule":"broken","taint":{"key":"readiness.k8s.io/broken","effect":"NoSchedule"}}}}`}
	o.Create(node)

	o.run(2, "release held --for 1h").says("rule broken is invalid", "fix or delete the rule")
	equal(t, "the taints", []string{"broken"}, o.taintKeys("held"))
}
