package advice_test

import (
	"flag"
	"maps"
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/advice"
)

// TestMain fixes the seed. The flag -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

var requirement = rapid.Custom(func(t *rapid.T) v1alpha1.LabelSelectorRequirement {
	operators := []metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}
	r := v1alpha1.LabelSelectorRequirement{
		Key:      rapid.SampledFrom([]string{"k", "l"}).Draw(t, "key"),
		Operator: rapid.SampledFrom(operators).Draw(t, "operator"),
	}
	if r.Operator == "In" || r.Operator == "NotIn" {
		r.Values = rapid.SliceOfN(rapid.SampledFrom([]string{"", "x", "y"}), 1, 3).Draw(t, "values")
	}
	return r
})

func TestClashesAgreesWithTryingEveryNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := make([]v1alpha1.NodeReadinessRule, 2)
		var selectors []labels.Selector
		for i, name := range []string{"a", "b"} {
			rules[i].Name = name
			rules[i].Spec.NodeSelector.MatchExpressions = rapid.SliceOfN(requirement, 0, 3).Draw(t, "selector")
			selector, err := rules[i].Spec.NodeSelector.Parse()
			if err != nil {
				t.Fatal(err)
			}
			selectors = append(selectors, selector)
		}
		want, values := false, []string{"absent", "", "x", "y", "z"}
		for i := range len(values) * len(values) {
			node := labels.Set{"k": values[i%5], "l": values[i/5]}
			maps.DeleteFunc(node, func(_, value string) bool { return value == "absent" })
			want = want || selectors[0].Matches(node) && selectors[1].Matches(node)
		}
		if got := advice.Clashes(&rules[0], rules); (len(got) == 1) != want {
			t.Fatalf("got %v, want a clash: %v", got, want)
		}
	})
}
