package model

import (
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// checkEvaluation: a node's evaluation is its own, lists the rules that select it, and tells the truth about taints.
func (s rest) checkEvaluation(n *node) error {
	if !s.Evaluations {
		return nil
	}
	evaluation, _ := s.store.Get(apiserver.Evaluations, n.Name).(*v1alpha1.NodeReadinessEvaluation)
	if evaluation == nil || !metav1.IsControlledBy(evaluation, n) {
		return errors.New("it has no evaluation of its own")
	}
	said, is, state := map[types.UID]bool{}, map[types.UID]bool{}, v1alpha1.NodeStateAvailable
	for _, entry := range evaluation.Status.Rules {
		said[entry.RuleUID] = entry.TaintStatus == v1alpha1.TaintStatusPresent
	}
	for uid, r := range s.rules {
		if r.enforces(n) {
			is[uid] = n.has(r.taint())
		}
		if is[uid] {
			state = v1alpha1.NodeStateNotAvailable
		}
	}
	if !maps.Equal(said, is) || evaluation.Status.State != state {
		return fmt.Errorf("its evaluation says %q with the taints %v, not %q with %v",
			evaluation.Status.State, said, state, is)
	}
	s.Checked["evaluations"]++
	return nil
}
