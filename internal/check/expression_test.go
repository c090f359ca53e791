package check_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func ruleWith(checks ...v1alpha1.Check) *gate.Rule {
	return gate.Compile(&v1alpha1.NodeReadinessRule{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a", Generation: 1},
		Spec: v1alpha1.NodeReadinessRuleSpec{
			Taint:  v1alpha1.Taint{Key: v1alpha1.TaintPrefix + "a", Effect: corev1.TaintEffectNoSchedule},
			Checks: checks,
		},
	})
}

func observe(observer gate.Observer, rule *gate.Rule) gate.Observation {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	plan := gate.Decide(node, []*gate.Rule{rule}, gate.Facts{Observer: observer}, time.Now())
	return plan.Verdicts[0].Findings[0].Observation
}

func TestExpressionsThatReadHiddenFields(t *testing.T) {
	for expression, hidden := range map[string]string{
		`size(node.status.images) > 0`:                                      "node.status.images",
		`has(node.status.images)`:                                           "node.status.images",
		`"images" in node.status`:                                           "node.status.images",
		`node["status"]["images"] != []`:                                    "node.status.images",
		`node.?status[?"images"].hasValue()`:                                "node.status.images",
		`[1].all(x, node.status.?images.hasValue())`:                        "node.status.images",
		`node.status.images.all(node, true)`:                                "node.status.images",
		`node.metadata.managedFields != []`:                                 "node.metadata.managedFields",
		`node.metadata.resourceVersion != ""`:                               "node.metadata.resourceVersion",
		`node.kind == "Node"`:                                               "node.kind",
		`node.metadata.labels.images == "status.images"`:                    "",
		`node.metadata.labels[node.metadata.name] == "a"`:                   "",
		`node.metadata.ownerReferences.all(o, o.kind == "")`:                "",
		`node.metadata.ownerReferences.all(node, node.kind == "NodeClaim")`: "",
	} {
		problems := ruleWith(v1alpha1.Check{Name: "c", Expression: expression}).Problems()
		refused := len(problems) == 1 && strings.Contains(problems[0].Cause, "cannot see "+hidden+", because ")
		if hidden == "" && len(problems) > 0 || hidden != "" && !refused {
			t.Errorf("%s: got %v, want the hidden field %q", expression, problems, hidden)
		}
	}
}

func TestMessageExpression(t *testing.T) {
	const fallback = "the expression is false"
	for message, want := range map[string]struct{ reason, problem string }{
		`"node " + node.metadata.name`:       {reason: "node n"},
		`"a\u001b[2Jb"`:                      {reason: "a [2Jb"},
		`"` + strings.Repeat("x", 300) + `"`: {reason: strings.Repeat("x", 197) + "..."},
		`" "`:                                {reason: fallback},
		`"two\nlines"`:                       {reason: fallback},
		`node.nope`:                          {reason: fallback},
		`node.metadata`:                      {reason: fallback},
		`1`:                                  {fallback, "it gives int, not a string"},
		`node.status.images[0].names[0]`:     {fallback, "cannot see node.status.images"},
	} {
		rule := ruleWith(v1alpha1.Check{Name: "c", Expression: "false", MessageExpression: message})
		if seen := observe(check.NodeOnly{}, rule); seen.Outcome != gate.Fail || seen.Reason != want.reason {
			t.Errorf("%s: got %s for %q, want Fail for %q", message, seen.Outcome, seen.Reason, want.reason)
		}
		problems := rule.Problems()
		named := len(problems) == 1 && strings.Contains(problems[0].Cause, want.problem) &&
			problems[0].Field.String() == "spec.checks[0].messageExpression"
		if want.problem == "" && len(problems) > 0 || want.problem != "" && !named {
			t.Errorf("%s: got %v, want the problem %q", message, problems, want.problem)
		}
	}
}

func TestCostlyAddsUpARulesExpressionsOnOneNode(t *testing.T) {
	list := "[" + strings.Repeat("1,", 239) + "1]"
	loop := list + ".all(x, x == 1)"
	one := ruleWith(v1alpha1.Check{Name: "a", Expression: loop})
	two := ruleWith(v1alpha1.Check{Name: "a", Expression: loop}, v1alpha1.Check{Name: "b", Expression: loop})
	two.Generation = 2
	store := check.Read(t.Context(), nil, []*gate.Rule{one}, "")
	for range 3 {
		observe(store, one)
	}
	if store.Costly(one) {
		t.Error("a cheap rule is costly")
	}
	store.Track([]*gate.Rule{two})
	observe(store, two)
	store.Track([]*gate.Rule{two})
	if !store.Costly(two) || store.Costly(one) {
		t.Errorf("costly: generation 1 %t, generation 2 %t", store.Costly(one), store.Costly(two))
	}
}
