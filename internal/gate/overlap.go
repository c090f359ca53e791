package gate

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Clashes says whether two rules have the same taint, on selectors that some node
// could match at once, now or later.
func Clashes(a, b *Rule) bool {
	if a.Invalid != nil || b.Invalid != nil || a.Taint != b.Taint {
		return false
	}
	byKey := map[string][]labels.Requirement{}
	for _, rule := range []*Rule{a, b} {
		requirements, _ := rule.selector.Requirements()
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
