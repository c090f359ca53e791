package plugin_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/plan"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const ruleFile = `apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: agent
spec:
  nodeSelector:
    matchLabels: {pool: a}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/agent, effect: NoExecute}
  maxHeld: 50%
  conditions:
  - type: example.com/AgentReady
    requiredStatus: "True"
`

func edited(replacements ...string) string {
	return strings.NewReplacer(replacements...).Replace(ruleFile)
}

var agentTaint = corev1.Taint{Key: "readiness.k8s.io/agent", Effect: corev1.TaintEffectNoExecute}

func stagePlan(e *harness.Env) {
	e.CreateInService(harness.NewNode("a-1", "a"), harness.NewNode("a-2", "a"), harness.NewNode("a-3", "a"),
		harness.NewNode("a-4", "a"), harness.NewNode("a-5", "a", agentTaint), harness.NewNode("a-6", "a", agentTaint),
		harness.NewNode("b-1", "b"))
	e.SetAgent("a-4", corev1.ConditionTrue)
	e.SetAgent("a-5", corev1.ConditionTrue)
	brief := corev1.Toleration{
		Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
	}
	for name, tolerations := range map[string][]corev1.Toleration{"web": nil, "brief": {brief}, "immune": {tolerateAll}} {
		pod := testcluster.NewPod("default", name, "a-1", nil)
		pod.Spec.Tolerations = tolerations
		e.Create(pod)
	}
	elsewhere, dns := testcluster.NewDaemonSet("default", "elsewhere"), testcluster.NewDaemonSet("kube-system", "coredns")
	elsewhere.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "b"}
	e.Create(testcluster.NewPod("default", "safe", "a-4", nil), testcluster.NewPod("default", "at-risk", "a-3", nil), elsewhere,
		testcluster.NewDaemonSet("default", "falco"), testcluster.NewDaemonSet("default", "cilium", tolerateAll),
		&appsv1.Deployment{
			ObjectMeta: dns.ObjectMeta,
			Spec:       appsv1.DeploymentSpec{Selector: dns.Spec.Selector, Template: dns.Spec.Template},
		})
}

func TestPlan(t *testing.T) {
	e := harness.New(t, testcluster.Options{})
	stagePlan(e)
	o := admin(e)
	for _, step := range []struct {
		name string
		test func(operator)
	}{
		{"a new rule", testPlanNew}, {"invalid rules", testPlanInvalid}, {"few rights", testPlanFewRights},
		{"refusal by a policy", testPlanPolicy}, {"the controller does as planned", testPlanComesTrue},
	} {
		t.Run(step.name, func(t *testing.T) { step.test(o.in(t)) })
	}
}

func testPlanNew(o operator) {
	o = o.through(func(r *http.Request) {
		if r.Method != http.MethodGet && r.URL.Query().Get("dryRun") != metav1.DryRunAll {
			o.T.Errorf("plan sent %s %s", r.Method, r.URL)
		}
	})
	rule := decode[plan.Report](o.typing(ruleFile).run(0, "plan -f - -o json")).Rules[0]
	// Half of six is three places, and a-6 has one of them.
	equal(o.T, "nodes", "taint [a-1 a-2] release [a-5] keep [a-6] spare [a-3]",
		fmt.Sprint("taint ", rule.Nodes.Taint, " release ", rule.Nodes.Release, " keep ", rule.Nodes.Keep, " spare ",
			rule.Nodes.Spare))
	equal(o.T, "evictions", []plan.Eviction{
		{Namespace: "default", Name: "at-risk", Node: "a-3"},
		{Namespace: "default", Name: "brief", Node: "a-1", AfterSeconds: 300},
		{Namespace: "default", Name: "web", Node: "a-1"},
	}, rule.Evictions)
	equal(o.T, "locked out", "[DaemonSet default/falco Deployment kube-system/coredns]", fmt.Sprint(rule.LockedOut))

	o.typing(ruleFile+"---\napiVersion: v1\nkind: Namespace\n").run(0, "plan -f -").
		says("create", "Valid", "Selects 6 of 7 nodes", "failing but not tainted", "1 not selected",
			"Evicts up to 3 pods", "Skipped 1 object")
	o.typing(edited("maxHeld: 50%", "maxHeld: 100%\n  holdAfter: 5m\n  releaseAfter: 1m\n  dryRun: true")).
		run(0, "plan -f -").says("no node changes", "Taints 3 nodes", "must first fail for 5m",
		"Releases 1 node: a-5", "must first pass for 1m")
	bypassed := o.Node("b-1")
	o.Update(bypassed, func() { bypassed.Annotations = map[string]string{v1alpha1.BypassAnnotation: "2999-01-01T00:00:00Z"} })
	o.typing(edited("pool: a", "pool: b")).run(0, "plan -f -").says("Note 1 node bypassed, and so not tainted until that ends: b-1")
	o.Update(bypassed, func() { bypassed.Annotations = nil })
	o.typing(edited("pool: a", "pool: typo")).run(0, "plan -f -").says("selects no node today")
	o.typing(edited("maxHeld: 50%", "checks: [{name: falco, daemonSet: {namespace: default, name: falco}}]")).run(0, "plan -f -").
		says("would not be Ready", "does not tolerate", "Failing 1 node not tainted, because the result is unknown")
}

func testPlanInvalid(o operator) {
	for want, file := range map[string]string{
		`standard input: spec.conditions[0].requiredStatus: ` +
			`is true: write "True", "False" or "Unknown", with the quotes`: edited(`"True"`, "True"),

		"perhaps you mean defaultStatus or requiredStatus": edited("requiredStatus", "status"),
		`PodTemplate burn: template.spec.securityContext.runAsUser: is "65532"`: ruleFile + "---\n" +
			`{apiVersion: v1, kind: PodTemplate, metadata: {name: burn}, ` +
			`template: {spec: {securityContext: {runAsUser: "65532"}}}}`,

		"spec.taint.key: Invalid value":            edited("readiness.k8s.io/agent", "example.com/agent"),
		"spec.enforcementMode: missing: add it":    edited("  enforcementMode: continuous\n", ""),
		"spec.enforcementMode: Unsupported value":  edited("continuous", "always"),
		"metadata.name: Invalid value":             edited("name: agent", "name: Agent"),
		"check c: the expression does not compile": edited("maxHeld: 50%", "checks: [{name: c, expression: 'node.'}]"),
		`rule "twin" has the same taint`: ruleFile + "---\n" +
			edited("name: agent", "name: twin", "pool: a", "zone: z"),
	} {
		o.typing(file).run(2, "plan -f -").says(want)
	}
	o.typing(ruleFile+"---\n"+edited("name: agent", "name: twin", "pool: a", "pool: b")).run(0, "plan -f -").omits("same taint")
	o.typing("kind: Namespace\n").run(1, "plan -f -").warns("no NodeReadinessRule")
}

func testPlanFewRights(o operator) {
	reader := o.reading("reader", v1alpha1.Resource, "nodes")
	reader.typing(ruleFile).run(0, "plan -f -").says("not validated by the API server", "Taints 2 nodes").omits("Evicts").
		warns("even a dry run needs permission to create", "which pods would be evicted", "which DaemonSets tolerate")
	reader.typing(edited("readiness.k8s.io/agent", "example.com/agent")).run(2, "plan -f -").says("spec.taint is not valid")
	// Only a-4 and a-5 have the condition. The others do not pass, whatever the check says.
	unread := edited("maxHeld: 50%", "checks: [{name: cni, daemonSet: {namespace: default, name: cilium}}]")
	reader.typing(unread).run(0, "plan -f -").says("2 unknown", "could not read a check: a-4, a-5").omits("Releases")
	o.reading("outsider", "pods").typing(ruleFile).run(0, "plan -f -").omits("Selects").
		warns("could not see the cluster's rules", "could not see the nodes")
}

// A policy's refusal has the same status code as a missing right, and must not pass for one.
func testPlanPolicy(o operator) {
	o.Must(o.Apply(o.T.Context(), []byte(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: names}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [readiness.node.x-k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [nodereadinessrules]}
  validations: [{expression: "object.metadata.name != 'taken'", message: that name is reserved, reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: names}
spec: {policyName: names, validationActions: [Deny]}
`)))
	o.Eventually("the policy refuses the rule", func() error {
		result := o.typing(edited("name: agent", "name: taken")).start("plan -f -")
		code := <-result.code
		return harness.Want(code == 2 && strings.Contains(result.out.String(), "that name is reserved"),
			"it gave %d: %s", code, &result.out)
	})
}

func testPlanComesTrue(o operator) {
	o.RunManager()
	apply := func(file string, action plan.Action) {
		rule := decode[plan.Report](o.typing(file).run(0, "plan -f - -o json")).Rules[0]
		equal(o.T, "action", action, rule.Action)
		o.Must(o.Apply(o.T.Context(), []byte(file)))
		held := int32(len(rule.Nodes.Taint) + len(rule.Nodes.Keep))
		o.AwaitStatus("agent", "as many held nodes as planned", func(s v1alpha1.NodeReadinessRuleStatus) bool {
			return s.Nodes != nil && s.Nodes.Held == held
		})
		for _, node := range rule.Nodes.Release {
			o.AwaitReleased(node, o.Rule("agent"))
		}
		if len(rule.Nodes.Spare) == 0 {
			for _, node := range slices.Concat(rule.Nodes.Taint, rule.Nodes.Keep) {
				o.AwaitHeld(node, o.Rule("agent"))
			}
		}
	}
	apply(ruleFile, plan.ActionCreate)
	o.typing(ruleFile).run(0, "plan -f -").says("unchanged", "Changes no node's taints", "Keeps 3 nodes")
	o.typing(edited("NoExecute", "NoSchedule")).run(2, "plan -f -").says("taint is immutable")
	moved := edited("pool: a", "pool: b")
	o.typing(moved).run(0, "plan -f -").says("Taints 1 node: b-1", "Releases 3 nodes")
	apply(moved, plan.ActionUpdate)
}
