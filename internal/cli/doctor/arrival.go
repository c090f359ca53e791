package doctor

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// arrival is whether a node had a rule's taint when the controller first saw it.
type arrival int

const (
	arrivalUnknown arrival = iota
	arrivedTainted
	arrivedUntainted
	// arrivedPartlyTainted is a node that had the taints of some rules. Which ones is no longer on record.
	arrivedPartlyTainted
)

// sameDecision is how far apart the times of one decision can be. They are in whole seconds.
const sameDecision = time.Second

func arrivalOf(node *corev1.Node, rule *gate.Rule, evaluation *v1alpha1.NodeReadinessEvaluation) arrival {
	entry := sinceCreation(node, rule, evaluation)
	if entry == nil {
		return arrivalUnknown
	}
	atFirst := func(t *metav1.Time) bool {
		return t != nil && t.Sub(entry.FirstEvaluatedAt.Time).Abs() <= sameDecision
	}
	switch {
	case atFirst(entry.TaintAddedAt):
		return arrivedUntainted
	case atFirst(entry.TaintObservedAt):
		return arrivedTainted
	case entry.TaintObservedAt == nil && entry.TaintRemovedAt == nil: // It passed at once, and never had the taint.
		return arrivedUntainted
	}
	// The first hold is over, so only the history knows how it began.
	began := func(reason string) bool {
		return slices.ContainsFunc(evaluation.Status.History, func(h v1alpha1.HistoryEntry) bool {
			return h.Reason == reason && atFirst(&h.Time)
		})
	}
	return arrivalByHistory(began, len(evaluation.Status.Rules) > 1 && atFirst(entry.TaintRemovedAt))
}

// arrivalByHistory goes by what the first decision did. An entry of the history may be about several rules.
// A taint that was removed at once was not adopted, so a taint that was added beside it may be another rule's.
func arrivalByHistory(began func(reason string) bool, removedBesideOthers bool) arrival {
	added := began(v1alpha1.ReasonTaintAdded)
	adopted := began(v1alpha1.ReasonTaintAdopted)
	switch {
	case added && (adopted || removedBesideOthers):
		return arrivedPartlyTainted
	case added:
		return arrivedUntainted
	case adopted, began(v1alpha1.ReasonTaintRemoved):
		return arrivedTainted
	}
	return arrivalUnknown
}

// sinceCreation returns a rule's entry if it has followed the node from its start. A node that is older than the
// rule, or than its evaluation, says nothing about how its pool registers nodes.
func sinceCreation(
	node *corev1.Node, rule *gate.Rule, evaluation *v1alpha1.NodeReadinessEvaluation,
) *v1alpha1.RuleEvaluation {
	if evaluation == nil {
		return nil
	}
	for i := range evaluation.Status.Rules {
		entry := &evaluation.Status.Rules[i]
		if entry.RuleUID != rule.UID || entry.Startup == nil || entry.FirstEvaluatedAt == nil {
			continue
		}
		if entry.Startup.StartedAt.Equal(&node.CreationTimestamp) {
			return entry
		}
	}
	return nil
}
