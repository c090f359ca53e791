package advice

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// LabelWarnings lists the labels that a test goes by, and that none of a pool's nodes has. They may be mistyped.
func LabelWarnings(rule *gate.Rule, spec v1alpha1.Check, pool Pool) (warnings []gate.Problem) {
	look := func(field string, keys v1alpha1.LabelKeys, effect string) {
		for _, key := range keys {
			if pool.lacks(key) {
				warnings = append(warnings, gate.Problem{
					Check: spec.Name, Cause: "none of the rule's nodes has the label " + key + ", so " + effect,
					Fix: "label the nodes, or set " + field + " to labels that they have",
				})
			}
		}
	}
	test := spec.Test
	look("retest.onLabelChange", test.RetestOrDefault().OnLabelChange, "it starts no retest")
	if test.Pair != nil {
		look("pair.sameLabels", test.Pair.SameLabels, "it keeps no two nodes apart")
	}
	switch keys := test.PeerLabelsOrDefault(); {
	case !slices.ContainsFunc(test.Measurements, v1alpha1.Measurement.Compares):
	case rule.MakesRequests() && !slices.ContainsFunc(keys, func(key string) bool { return !pool.lacks(key) }):
		look("peerLabels", keys, "a node that falls behind its peers is held, but never rebooted or replaced")
	default:
		look("peerLabels", test.PeerLabels, "it tells no peers apart")
	}
	return warnings
}

// lacks is false for a pool that is empty, as nothing is known of its nodes.
func (p Pool) lacks(key string) bool {
	return len(p.Nodes) > 0 && !slices.ContainsFunc(p.Nodes, func(node *corev1.Node) bool {
		_, has := node.Labels[key]
		return has
	})
}
