package cluster

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Reach is on which of the nodes that a selector could match a workload can run.
type Reach int

// The reaches, in ascending order.
const (
	NoNodes Reach = iota
	SomeNodes
	AllNodes
)

var operators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn: selection.In, corev1.NodeSelectorOpNotIn: selection.NotIn,
	corev1.NodeSelectorOpExists: selection.Exists, corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt: selection.GreaterThan, corev1.NodeSelectorOpLt: selection.LessThan,
}

// Reach does for nodes that do not exist yet what Allows does for one that does.
func (w *Workload) Reach(selector labels.Selector) Reach {
	given, _ := selector.Requirements()
	spec := w.Template.Spec
	own, _ := labels.SelectorFromSet(spec.NodeSelector).Requirements()
	reach := reachOf(given, own)
	if spec.NodeName != "" {
		reach = min(reach, SomeNodes)
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return reach
	}
	required := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		return reach
	}
	best := NoNodes
	for _, term := range required.NodeSelectorTerms {
		best = max(best, reachOfTerm(slices.Concat(given, own), term))
	}
	return min(reach, best)
}

// reachOfTerm follows the scheduler, for which a term that is empty or does not parse matches no node.
func reachOfTerm(given labels.Requirements, term corev1.NodeSelectorTerm) Reach {
	var wanted labels.Requirements
	for _, e := range term.MatchExpressions {
		requirement, err := labels.NewRequirement(e.Key, operators[e.Operator], e.Values)
		if err != nil {
			return NoNodes
		}
		wanted = append(wanted, *requirement)
	}
	switch {
	case len(term.MatchFields) > 0:
		return min(reachOf(given, wanted), SomeNodes)
	case len(wanted) == 0:
		return NoNodes
	}
	return reachOf(given, wanted)
}

// reachOf looks at one label at a time, as no requirement is about two.
func reachOf(given, wanted labels.Requirements) Reach {
	reach := AllNodes
	for _, want := range wanted {
		fails := func(requirements labels.Requirements, node labels.Set) bool {
			return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
				return r.Key() == want.Key() && !r.Matches(node)
			})
		}
		possible := false
		for _, node := range samples(want.Key(), slices.Concat(given, wanted)) {
			switch {
			case fails(given, node):
			case fails(wanted, node):
				reach = SomeNodes
			default:
				possible = true
			}
		}
		if !possible {
			return NoNodes
		}
	}
	return reach
}

// samples returns a node for each case of one label that the requirements can tell apart.
func samples(key string, requirements labels.Requirements) []labels.Set {
	nodes := []labels.Set{{}, {key: "a value that none names"}}
	for _, r := range requirements {
		if r.Key() != key {
			continue
		}
		for _, value := range r.ValuesUnsorted() {
			nodes = append(nodes, labels.Set{key: value})
			if n, err := strconv.Atoi(value); err == nil {
				nodes = append(nodes, labels.Set{key: strconv.Itoa(n - 1)}, labels.Set{key: strconv.Itoa(n + 1)})
			}
		}
	}
	return nodes
}
