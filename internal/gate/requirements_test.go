package gate_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

func TestRequirementsAndTheirReasons(t *testing.T) {
	gpus := func(n *corev1.Node) {
		n.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("7")}
	}
	wantGPUs := func(least *resource.Quantity) ruleOption {
		return onlyCheck(v1alpha1.Check{Allocatable: &v1alpha1.AllocatableCheck{Resource: "nvidia.com/gpu",
			Min: least}})
	}
	other := v1alpha1.ConditionRequirement{Type: "Other", RequiredStatus: corev1.ConditionFalse}
	defaulted := v1alpha1.ConditionRequirement{
		Type: "Other", RequiredStatus: corev1.ConditionFalse, DefaultStatus: corev1.ConditionFalse,
	}
	hostile := func(n *corev1.Node) { n.Status.Conditions[0].Reason = "a\x1b[2J\nb" }
	const met = "all requirements are met"
	list := "[" + strings.Repeat("1,", 99) + "1]"

	for name, tc := range map[string]struct {
		rule    *gate.Rule
		node    *corev1.Node
		outcome gate.Outcome
		why     string
	}{
		"an absent condition": {a, aNode(), gate.Fail, "condition example.com/Agent: not reported, want True"},
		"a reason stays text": {
			a, aNode(fails, hostile), gate.Fail, "condition example.com/Agent: is False (a [2J b), want True",
		},
		"allOf needs each": {
			aRule("a", alsoRequires(other)), aNode(passes), gate.Fail, "condition Other: not reported, want False",
		},
		"anyOf needs one":     {aRule("a", anyOf, alsoRequires(other)), aNode(passes), gate.Pass, met},
		"a default stands in": {aRule("a", alsoRequires(defaulted)), aNode(passes), gate.Pass, met},
		"anyOf without any":   {aRule("a", anyOf, expr("true")), aNode(), gate.Pass, met},
		"anyOf blames a check": {
			aRule("a", anyOf, alsoRequires(other), unknowable), aNode(passes), gate.Unknown, "check disk: not observed",
		},
		"an old heartbeat": {aRule("a", heartbeatAge(15*time.Minute)),
			aNode(reports(agent, corev1.ConditionTrue, -22*time.Minute)), gate.Fail,
			"condition example.com/Agent: last heartbeat over 15m ago, at 2030-01-01T11:38:00Z"},
		"too few devices": {
			aRule("a", wantGPUs(new(resource.MustParse("8")))), aNode(gpus), gate.Fail,
			"check it: 7 of 8 nvidia.com/gpu",
		},
		"just enough devices": {aRule("a", wantGPUs(new(resource.MustParse("7")))), aNode(gpus), gate.Pass, met},
		"no devices":          {aRule("a", wantGPUs(nil)), aNode(), gate.Fail, "check it: 0 of 1 nvidia.com/gpu"},
		"quantities": {
			aRule("a", expr(`quantity(node.status.allocatable["nvidia.com/gpu"]).isGreaterThan(quantity("6"))`)),
			aNode(gpus), gate.Pass, met,
		},
		"versions": {
			aRule("a", expr(`semver("v1.34", true).isGreaterThan(semver("1.9.0"))`)), aNode(), gate.Pass, met,
		},
		"optional fields": {
			aRule("a", expr(`node.metadata.?annotations.x.orValue("") == "y"`)), aNode(), gate.Fail,
			"check it: the expression is false",
		},
		"our taints are blind": {aRule("a", expr(`!has(node.spec.taints)`)), aNode(tainted("a")), gate.Pass, met},
		"an error at run time": {
			aRule("a", expr("node.nope")), aNode(), gate.Fail, "check it: the expression failed: no such key: nope",
		},
		"no boolean": {
			aRule("a", expr("node.metadata.name")), aNode(), gate.Fail,
			"check it: the expression failed: it gave string, not true or false",
		},
		"no compilation": {
			aRule("a", expr("1 +")), aNode(), gate.Unknown, "check it: the expression does not compile",
		},
		"too costly": {aRule("a", expr(list+".all(x, "+list+".all(y, "+list+".all(z, x == z)))")), aNode(), gate.Fail,
			"check it: the expression failed: it exceeded its cost limit of 50000: simplify it"},
	} {
		t.Run(name, func(t *testing.T) {
			v := gate.Decide(tc.node, with(tc.rule), gate.Facts{Observer: check.NodeOnly{}}, t0).Verdicts[0]
			if v.Outcome != tc.outcome || v.Why() != tc.why {
				t.Errorf("got %s for %q, want %s for %q", v.Outcome, v.Why(), tc.outcome, tc.why)
			}
		})
	}
}

func TestProblemsNameTheCause(t *testing.T) {
	for want, rule := range map[string]*gate.Rule{
		"spec.nodeSelector is not valid":  aRule("a", unparsable),
		"the key must start with":         aRule("a", taintKey("example.com/a")),
		"line 1, column 4":                aRule("a", expr("1 +")),
		"it gives int, not true or false": aRule("a", expr("1 + 1")),
	} {
		if problems := rule.Problems(); len(problems) != 1 || !strings.Contains(problems[0].Message(), want) {
			t.Errorf("got %v, want one problem with %q", problems, want)
		}
	}
}
