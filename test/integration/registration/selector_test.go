package registration_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

type spec = v1alpha1.NodeReadinessRuleSpec

func skipsInvalidRules(e *harness.Env) {
	dropSchema(e)
	key := func(key string) func(*spec) { return func(s *spec) { s.Taint.Key = key } }
	requirement := func(key string, operator metav1.LabelSelectorOperator, values ...string) func(*spec) {
		return func(s *spec) {
			s.NodeSelector.MatchExpressions = []v1alpha1.LabelSelectorRequirement{
				{Key: key, Operator: operator, Values: values},
			}
		}
	}
	for name, spoil := range map[string]func(*spec){
		"foreign-key":        key("node.kubernetes.io/unschedulable"),
		"lookalike-key":      key("readiness.k8s.io.example.com/a"),
		"two-slashes":        key(v1alpha1.TaintPrefix + "a/b"),
		"prefix-alone":       key(v1alpha1.TaintPrefix),
		"long-key":           key(v1alpha1.TaintPrefix + strings.Repeat("a", 64)),
		"quote-in-key":       key(v1alpha1.TaintPrefix + `a"b`),
		"no-taint":           func(s *spec) { s.Taint = v1alpha1.Taint{} },
		"bad-value":          func(s *spec) { s.Taint.Value = "not valid" },
		"long-value":         func(s *spec) { s.Taint.Value = v1alpha1.LabelValue(strings.Repeat("a", 64)) },
		"bad-effect":         func(s *spec) { s.Taint.Effect = "Sometimes" },
		"bad-operator":       requirement("pool", "Is", "lax"),
		"no-values":          requirement("zone", metav1.LabelSelectorOpNotIn),
		"needless-values":    requirement("pool", metav1.LabelSelectorOpExists, "lax"),
		"bad-selector-key":   requirement("not valid", metav1.LabelSelectorOpDoesNotExist),
		"bad-selector-value": requirement("pool", metav1.LabelSelectorOpIn, "lax", "not valid"),
	} {
		rule := harness.NewRule(name, "lax")
		spoil(&rule.Spec)
		e.Create(rule)
	}
	// A field of the wrong type makes the policy's CEL fail.
	e.Must(e.Apply(e.T.Context(), []byte(`
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: wrong-types}
spec: {nodeSelector: {matchExpressions: 7}, taint: {key: 7}}`)))
	valid := harness.NewRule("valid", "lax")
	store(e, valid)
	wantTaints(e, admit(e, harness.NewNode("lax", "lax")), harness.TaintOf(valid))
}

var (
	labelKeys   = []string{"zone", "example.com/tier", "gpu"}
	labelValues = []string{"", "a", "b"}
	operators   = []metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}
)

// selectsAsController tries random selectors, valid or not, on every set of the labels.
func selectsAsController(e *harness.Env) {
	dropSchema(e)
	random := rand.New(rand.NewPCG(1, 2))
	rules := make([]*harness.Rule, 40)
	for i := range rules {
		rules[i] = harness.NewRule(fmt.Sprint("random-", i), "")
		rules[i].Spec.NodeSelector = randomSelector(random)
	}
	rules[0].Spec.NodeSelector = v1alpha1.LabelSelector{}
	store(e, rules...)
	for _, labels := range labelSets(labelKeys) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "random", Labels: labels}}
		var want []corev1.Taint
		for _, rule := range rules {
			if gate.Compile(rule).Selects(node) {
				want = append(want, harness.TaintOf(rule))
			}
		}
		wantTaints(e, admit(e, node), want...)
	}
}

func randomSelector(random *rand.Rand) v1alpha1.LabelSelector {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	var selector v1alpha1.LabelSelector
	if random.IntN(3) == 0 {
		selector.MatchLabels = map[string]v1alpha1.LabelValue{pick(labelKeys): v1alpha1.LabelValue(pick(labelValues))}
	}
	for range 1 + random.IntN(2) - len(selector.MatchLabels) {
		requirement := v1alpha1.LabelSelectorRequirement{
			Key: pick(labelKeys), Operator: operators[random.IntN(len(operators))],
		}
		needed, mistaken := strings.HasSuffix(string(requirement.Operator), "In"), random.IntN(8) == 0
		if needed != mistaken {
			requirement.Values = []string{pick(labelValues), pick(labelValues)}
		}
		selector.MatchExpressions = append(selector.MatchExpressions, requirement)
	}
	return selector
}

func labelSets(keys []string) []map[string]string {
	if len(keys) == 0 {
		return []map[string]string{{}}
	}
	sets := labelSets(keys[1:])
	for _, value := range labelValues {
		for _, set := range labelSets(keys[1:]) {
			set[keys[0]] = value
			sets = append(sets, set)
		}
	}
	return sets
}
