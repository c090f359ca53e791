package advice

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// overlap says whether some node could match both selectors, now or later. One that does
// not parse matches none.
func overlap(a, b v1alpha1.LabelSelector) bool {
	byKey := map[string][]labels.Requirement{}
	for _, source := range []v1alpha1.LabelSelector{a, b} {
		selector, err := source.Parse()
		if err != nil {
			return false
		}
		requirements, _ := selector.Requirements()
		for _, requirement := range requirements {
			byKey[requirement.Key()] = append(byKey[requirement.Key()], requirement)
		}
	}
	for key, requirements := range byKey {
		if !satisfiable(key, requirements) {
			return false
		}
	}
	return true
}

// satisfiable tries all that requirements can tell apart about one label: its
// absence, each value that they ask for, and a value that they do not name.
func satisfiable(key string, requirements []labels.Requirement) bool {
	candidates := []labels.Set{{}, {key: "no valid value"}}
	for _, requirement := range requirements {
		if requirement.Operator() != selection.NotIn {
			for _, value := range requirement.ValuesUnsorted() {
				candidates = append(candidates, labels.Set{key: value})
			}
			if len(candidates) > 2 {
				break // A match must have one of these values.
			}
		}
	}
	selector := labels.NewSelector().Add(requirements...)
	return slices.ContainsFunc(candidates, func(set labels.Set) bool { return selector.Matches(set) })
}
