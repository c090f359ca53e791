package rules_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// ruleWith returns newRule as a user would write it, with some fields of the spec replaced.
func ruleWith(e *harness.Env, name, fields string) *unstructured.Unstructured {
	e.T.Helper()
	objects, err := testcluster.Decode(fmt.Appendf(nil, `
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: %[1]s}
spec:
  nodeSelector: {matchLabels: {pool: %[1]s}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/%[1]s, effect: NoSchedule}
  conditions: [{type: example.com/AgentReady, requiredStatus: "True"}]
replace: {%[2]s}`, name, fields))
	e.Must(err)
	rule := objects[0].Object
	maps.Copy(rule["spec"].(map[string]any), rule["replace"].(map[string]any))
	delete(rule, "replace")
	return objects[0]
}

func repeat(format string, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func long(length int) string { return strings.Repeat("x", length) }

const (
	nthCondition = `{type: c%d, requiredStatus: "True"}`
	nthCheck     = `{name: c%d, expression: "true"}`
)

func TestSchemaRefuses(t *testing.T) {
	e := shared(t)
	taintKey := func(key string) string { return "taint: {effect: NoSchedule, key: " + key + "}" }
	selecting := func(requirement string) string { return "nodeSelector: {matchExpressions: [{" + requirement + "}]}" }
	daemonSets := func(fields string) string { return "checks: [{name: a, daemonSets: {" + fields + "}}]" }
	for _, tc := range []struct{ fields, field, fix string }{
		{"conditions: " + repeat(nthCondition, 33), "spec.conditions", "at most 32"},
		{`conditions: [{type: a, requiredStatus: "True"}, {type: a, requiredStatus: "False"}]`,
			"spec.conditions[1]", "Duplicate"},
		{`conditions: [{type: "", requiredStatus: "True"}]`, "spec.conditions[0].type", "at least 1"},
		{`conditions: [{type: ` + long(317) + `, requiredStatus: "True"}]`, "spec.conditions[0].type", "316"},
		{`conditions: [{type: a, requiredStatus: Maybe}]`,
			"spec.conditions[0].requiredStatus", `"True", "False", "Unknown"`},
		{`conditions: [{type: a, requiredStatus: True}]`, "spec.conditions[0].requiredStatus", "type string"},
		{"conditions: []", "spec.conditions", "add at least one"},
		{"checks: " + repeat(nthCheck, 33), "spec.checks", "at most 32"},
		{`checks: [{name: a, expression: "true"}, {name: a, expression: "false"}]`, "spec.checks[1]", "Duplicate"},
		{"checks: [{name: a}]", "spec.checks[0]", "exactly one of"},
		{`checks: [{name: a, expression: "true", csiDriver: {name: b}}]`, "spec.checks[0]", "use one check for each"},
		{"checks: [{name: a, expression: " + long(4097) + "}]", "spec.checks[0].expression", "4096"},
		{`checks: [{name: a, csiDriver: {name: b}, messageExpression: "'c'"}]`,
			"spec.checks[0].messageExpression", "add expression"},
		{daemonSets(""), "spec.checks[0].daemonSets.selector", "Required"},
		{daemonSets("selector: {}"), "spec.checks[0].daemonSets.selector", "add matchLabels or matchExpressions"},
		{daemonSets("selector: {matchLabels: {a: b}}, namespaces: []"), "daemonSets.namespaces", "remove the field"},
		{daemonSets("selector: {matchLabels: {a: b}}, namespaces: [A]"), "daemonSets.namespaces[0]", "kube-system"},
		{daemonSets("selector: {matchLabels: {a: b}}, namespaces: [a, a]"), "daemonSets.namespaces[1]", "Duplicate"},

		{taintKey("example.com/a"), "spec.taint.key", "must start with readiness.k8s.io/"},
		{taintKey("readiness.k8s.io/a/b"), "spec.taint.key", "one slash"},
		{taintKey("readiness.k8s.io/"), "spec.taint.key", "followed by a name"},
		{taintKey("readiness.k8s.io/-a"), "spec.taint.key", "starting and ending with a letter"},
		{taintKey("readiness.k8s.io/" + long(64)), "spec.taint.key", "at most 63"},
		{"taint: {key: readiness.k8s.io/a, effect: NoSchedule, value: not ready}",
			"spec.taint.value", "valid label value"},
		{"taint: {key: readiness.k8s.io/a, effect: Never}",
			"spec.taint.effect", `"NoSchedule", "PreferNoSchedule", "NoExecute"`},

		{"nodeSelector: {}", "spec.nodeSelector", "add matchLabels or matchExpressions"},
		{"nodeSelector: {matchLabels: {}}", "spec.nodeSelector", "add matchLabels or matchExpressions"},
		{"nodeSelector: {matchLabels: {a b: c}}", "spec.nodeSelector.matchLabels", "valid label key"},
		{"nodeSelector: {matchLabels: {a: b c}}", "spec.nodeSelector.matchLabels", "valid label value"},
		{selecting("key: a, operator: Equals, values: [b]"), "matchExpressions[0].operator", `"In", "NotIn"`},
		{selecting("key: a, operator: In"), "spec.nodeSelector.matchExpressions", "at least one entry in values"},
		{selecting("key: a, operator: Exists, values: [b]"), "spec.nodeSelector.matchExpressions", "remove them"},
		{selecting("key: a, operator: In, values: [b c]"), "spec.nodeSelector.matchExpressions", "valid label value"},

		{"enforcementMode: always", "spec.enforcementMode", `"bootstrap-only", "continuous"`},
		{"enforcementMode: bootstrap-only, conditionPolicy: anyOf", "spec.conditionPolicy", "use allOf"},
		{`enforcementMode: bootstrap-only, conditions: [{type: a, requiredStatus: "True", defaultStatus: "True"}]`,
			"spec.conditions", "defaultStatus cannot be used"},

		{"enforcementMode: bootstrap-only, quarantine: {failures: 1}",
			"spec.quarantine", "needs enforcementMode continuous"},
		{"quarantine: {within: 1h}", "spec.quarantine.failures", "Required"},
		{"quarantine: {failures: 0, within: 1h}", "spec.quarantine.failures", "from 1 to 100"},
		{"quarantine: {failures: 101, within: 1h}", "spec.quarantine.failures", "from 1 to 100"},
		{"quarantine: {failures: 2}", "spec.quarantine.within", "add a duration"},
		{"quarantine: {failures: 2, within: 1d}", "spec.quarantine.within", "positive duration"},
		{"deadline: {after: 1m, action: Replace, maxReplacements: 0}", "spec.deadline.maxReplacements", "at least 1"},
		{
			"deadline: {after: 1m, action: Replace}, taint: {key: readiness.k8s.io/a, effect: PreferNoSchedule}",
			"spec.deadline.action", "use action Report",
		},

		{"releaseAfter: 0s", "spec.releaseAfter", "positive duration"},
		{"holdAfter: -1m", "spec.holdAfter", "positive duration"},
		{"holdAfter: 9999999h", "spec.holdAfter", "positive duration"},
		{"deadline: {after: 1d}", "spec.deadline.after", "positive duration"},
		{`conditions: [{type: a, requiredStatus: "True", maxHeartbeatAge: soon}]`,
			"maxHeartbeatAge", "positive duration"},
		{"maxHeld: 0", "spec.maxHeld", "positive count"},
		{`maxHeld: "5"`, "spec.maxHeld", "without quotes"},
		{"maxHeld: 0%", "spec.maxHeld", "1% to 100%"},
		{"maxHeld: 101%", "spec.maxHeld", "1% to 100%"},
	} {
		err := e.Client.Create(t.Context(), ruleWith(e, "refused", tc.fields), client.DryRunAll)
		if !apierrors.IsInvalid(err) {
			t.Errorf("%.100s gave %v", tc.fields, err)
			continue
		}
		contains(e, err.Error(), tc.field, tc.fix)
	}
}

func TestSchemaAcceptsItsLimits(t *testing.T) {
	e := shared(t)
	for _, fields := range []string{
		"conditions: " + repeat(nthCondition, 32) + ", checks: " + repeat(nthCheck, 32),
		`conditions: [{type: ` + long(316) + `, requiredStatus: Unknown}]`,
		"conditions: [], checks: [{name: a, expression: " + long(4096) + "}]",
		"taint: {effect: NoExecute, key: readiness.k8s.io/" + long(63) + ", value: " + long(63) + "}",
		"maxHeld: 1, releaseAfter: 1ms, holdAfter: 1h30m",
		"maxHeld: 100%, enforcementMode: bootstrap-only, rearmOnReboot: true",
		"rearmOnReboot: true, quarantine: {failures: 1}, deadline: {after: 1m, action: Replace}",
		"quarantine: {failures: 100, within: 1h}, deadline: {after: 1m, action: Replace, maxReplacements: 1}",
	} {
		if err := e.Client.Create(t.Context(), ruleWith(e, "accepted", fields), client.DryRunAll); err != nil {
			t.Errorf("%.100s gave %v", fields, err)
		}
	}
}

func TestOnlyTaintAndModeAreImmutable(t *testing.T) {
	e := shared(t)
	rule := newRule("immutable")
	e.Create(rule)
	edit := func(change func(*v1alpha1.NodeReadinessRuleSpec)) error {
		edited := rule.DeepCopy()
		change(&edited.Spec)
		return e.Client.Patch(t.Context(), edited, client.MergeFrom(rule), client.DryRunAll)
	}
	for field, change := range map[string]func(*v1alpha1.NodeReadinessRuleSpec){
		"taint.key":    func(s *v1alpha1.NodeReadinessRuleSpec) { s.Taint.Key += "-2" },
		"taint.value":  func(s *v1alpha1.NodeReadinessRuleSpec) { s.Taint.Value = "other" },
		"taint.effect": func(s *v1alpha1.NodeReadinessRuleSpec) { s.Taint.Effect = "NoExecute" },
		"enforcementMode": func(s *v1alpha1.NodeReadinessRuleSpec) {
			s.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
		},
	} {
		contains(e, fmt.Sprint(edit(change)), strings.Split(field, ".")[0]+" is immutable: create a new rule")
	}
	e.Must(edit(func(s *v1alpha1.NodeReadinessRuleSpec) {
		s.NodeSelector, s.Conditions[0].Type = newRule("other").Spec.NodeSelector, "other"
		s.ConditionPolicy, s.DryRun = v1alpha1.ConditionPolicyAnyOf, true
	}))
}
